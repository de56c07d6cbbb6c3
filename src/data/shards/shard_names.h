#pragma once

// Finds the shards of a data set, and their splits, by their names.

#include <filesystem>
#include <optional>
#include <vector>

#include "data/base/layouts.h"

namespace cnnbench {

// A split's shards are in `folder` and have the split's name as a word in their own name, or they are in a folder named
// after the split. If some are numbered, such as train-00007-of-01024, only those count.
std::optional<ShardFiles> find_shards(const std::filesystem::path& folder);

// Returns warnings if the numbered shards do not form one complete series.
std::vector<std::string> gaps_in(const std::vector<std::filesystem::path>& shards);

}  // namespace cnnbench
