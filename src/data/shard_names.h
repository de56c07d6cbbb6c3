#pragma once

// Finds the TFRecord files of a split by their names.

#include <filesystem>
#include <vector>

#include "data/source.h"

namespace cnnbench {

// Returns the TFRecord files of a split, sorted by name. They are in `folder` and have the split's name as a word in
// their own name, or they are in a folder named after the split. If some are numbered, such as train-00007-of-01024,
// only those count.
std::vector<std::filesystem::path> find_shards(const std::filesystem::path& folder, Split split);

// Returns warnings if the numbered shards do not form one complete series.
std::vector<std::string> gaps_in(const std::vector<std::filesystem::path>& shards);

}  // namespace cnnbench
