#pragma once

// Reads the examples in a set of TFRecord shards.

#include <filesystem>
#include <vector>

#include "data/data_set.h"
#include "data/shard.h"

namespace cnnbench {

// The constructor checks the framing of every record, unless the cache shows that the identical file was checked
// before. A payload is checked when it is read.
class RecordSource : public Source {
 public:
  RecordSource(const std::vector<std::filesystem::path>& shards, const DataSet& data);

  int64_t size() const override { return first_record_.back(); }
  void read(int64_t index, Example& example) const override;
  void prefetch(int64_t index) const override;
  bool is_packed() const override { return true; }
  std::string locate(int64_t index) const override;
  int64_t stored_bytes() const override;
  uint64_t fingerprint() const override;

 private:
  struct IndexedShard {
    std::unique_ptr<Shard> shard;
    std::vector<int64_t> ends;  // The end offset of each record.
  };
  struct Place {
    const Shard& shard;
    int64_t offset;
    int64_t end;
  };

  Place place_of(int64_t index) const;

  std::vector<IndexedShard> shards_;
  std::vector<int64_t> first_record_{0};  // The first record of each shard, and then the total.
  Labels labels_;
};

}  // namespace cnnbench
