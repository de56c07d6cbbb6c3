#pragma once

// Detects the format of a data folder and opens its splits.

#include "data/base/description.h"

namespace cnnbench {

// Recognises what the folder holds, without reading the examples.
DataSet find_data_set(const DataRequest& request);

// Training needs at least two classes.
void require_two_classes(const DataSet& data);

// Whether the set has examples that are meant for this split alone.
bool has_split(const DataSet& data, Split split);

// Returns the hashes of a few pictures. Two folders can have the same fingerprint if their files are numbered alike.
std::vector<uint64_t> hash_some_pictures(const Source& source);

// When it opens a split for a run, it also reads the first example, so that a wrong format is found at once.
std::unique_ptr<Source> open_source(const DataSet& data, Split split);

}  // namespace cnnbench
