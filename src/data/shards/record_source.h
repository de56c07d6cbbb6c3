#pragma once

// Reads the examples in a set of TFRecord shards.

#include "data/base/description.h"

namespace cnnbench {

// True if the file starts with a record, either directly or after decompression.
bool holds_records(const std::filesystem::path& file);

// Checks the framing of every record, and the features of the first. A payload is checked when it is read.
std::unique_ptr<Source> open_records(const std::vector<std::filesystem::path>& shards, const DataSet& data);

}  // namespace cnnbench
