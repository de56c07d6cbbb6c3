#pragma once

#include <filesystem>
#include <vector>

#include "data/source.h"

namespace cnnbench {

// The examples in a set of TFRecord shards. Opening it checks the framing of every record, or finds in the cache
// that this was done for these very files. A payload is checked when it is read.
class RecordSource : public Source {
 public:
  RecordSource(std::vector<std::filesystem::path> shards, const Labels& labels);

  int64_t size() const override { return ends_.size(); }
  void read(int64_t index, Example& example) const override;
  std::string locate(int64_t index) const override;
  int64_t stored_bytes() const override;

 private:
  struct Place {
    size_t shard;
    int64_t offset;
  };

  void build_index();
  bool load_index(const std::filesystem::path& path);
  void save_index(const std::filesystem::path& path) const;
  Place place_of(int64_t index) const;

  std::vector<std::filesystem::path> shards_;
  std::vector<std::filesystem::path> files_;  // By shard: where its plain records are.
  std::vector<int64_t> first_record_;         // By shard, and then the total.
  std::vector<int64_t> ends_;                 // By record: the offset after it in its file.
  Labels labels_;
};

}  // namespace cnnbench
