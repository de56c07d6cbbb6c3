#pragma once

// Converts a data set to TFRecord shards.

#include <optional>

#include "data/data_set.h"

namespace cnnbench {

struct ConvertedSplit {
  Split split;
  int64_t shards = 0;
  int64_t examples = 0;
  int64_t reencoded = 0;
  int64_t skipped = 0;
  int64_t bytes = 0;
};

// Writes the pictures of `data` as shuffled TFRecords into `folder`, which must be new or empty. No shard appears there
// until all are written. Pictures with a side longer than `max_side` are shrunk to that length.
std::vector<ConvertedSplit> convert(DataSet data, const std::filesystem::path& folder, std::optional<int64_t> max_side);

}  // namespace cnnbench
