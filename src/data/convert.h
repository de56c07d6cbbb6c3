#pragma once

// Converts a data set to TFRecord shards.

#include <optional>

#include "data/data_set.h"
#include "data/pictures/picture.h"

namespace cnnbench {

struct ConvertedSplit {
  Split split;
  int64_t shards = 0;
  int64_t examples = 0;
  int64_t reencoded = 0;
  int64_t skipped = 0;
  int64_t bytes = 0;
};

struct Conversion {
  std::optional<int64_t> max_side;  // Pictures with a longer side are shrunk to this length.
  Appearance appearance;
};

// Writes the pictures of `data` as shuffled TFRecords into `folder`, which must be new or empty. No shard appears there
// until all are written. If the data does not name its classes, its labels stay as they are.
std::vector<ConvertedSplit> convert(DataSet data, const std::filesystem::path& folder, const Conversion& conversion);

}  // namespace cnnbench
