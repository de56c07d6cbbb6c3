#pragma once

#include <filesystem>
#include <vector>

#include "data/source.h"

namespace cnnbench {

// The TFRecord files of a split, sorted by name: those like train-00007-of-01024, with any prefix or extension, in
// `folder` or else in its train/ or validation/.
std::vector<std::filesystem::path> find_shards(const std::filesystem::path& folder, Split split);

// Gives a notice if there are fewer than their names say.
void notice_missing_shards(const std::vector<std::filesystem::path>& shards);

// The file that holds a shard's records: the shard itself or, if it is compressed, an inflated copy in the cache.
std::filesystem::path plain_records_of(const std::filesystem::path& shard);

// Changes when the file is replaced or written to.
std::string identity_of(const std::filesystem::path& file);

}  // namespace cnnbench
