#pragma once

// Reads shards whose index has each picture's place and label. WebDataset's and Parquet's are of this kind.

#include <map>

#include "data/base/description.h"
#include "data/shards/extent.h"
#include "data/shards/shard.h"

namespace cnnbench {

struct PackedPicture {
  FileExtent extent;
  int32_t label = 0;      // As stored. If the data names its classes, it is a place in DataSet::stored_names.
  uint32_t checksum = 0;  // The CRC-32C of the picture, or 0 if the scan did not read it.
};
static_assert(sizeof(PackedPicture) == 32, "The index holds these bytes, so there must be no padding.");

inline void append_to_index(const PackedPicture& picture, std::string& index) {
  index += bytes_of(std::span(&picture, 1));
}

// Turns the labels of a shard into those of PackedPicture. The message of a UserError continues a sentence about the
// example.
class StoredLabels {
 public:
  explicit StoredLabels(std::span<const std::string> stored_names);

  int32_t of_number(int64_t number) const;
  int32_t of_name(std::string_view name) const;

 private:
  std::map<std::string, int32_t, std::less<>> numbers_;
};

std::unique_ptr<Source> open_packed_pictures(const std::vector<std::filesystem::path>& shards, ShardFormat format,
                                             const DataSet& data);

}  // namespace cnnbench
