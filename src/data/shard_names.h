#pragma once

#include <filesystem>
#include <vector>

#include "data/source.h"

namespace cnnbench {

// The TFRecord files of a split, sorted by name. They lie in `folder` and have the split's name as a word of theirs,
// or lie in a folder of that name. Where some are numbered, as train-00007-of-01024 is, only those count.
std::vector<std::filesystem::path> find_shards(const std::filesystem::path& folder, Split split);

// Warnings for where numbered shards are not one whole series.
std::vector<std::string> gaps_in(const std::vector<std::filesystem::path>& shards);

}  // namespace cnnbench
