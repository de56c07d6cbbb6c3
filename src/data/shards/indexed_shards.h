#pragma once

// Numbers the examples in a list of shards, with an index that the cache keeps between runs.

#include <cstring>

#include "data/base/description.h"
#include "data/shards/shard.h"

namespace cnnbench {

class IndexedShards {
 public:
  struct Indexed {
    std::unique_ptr<Shard> shard;
    std::string index;

    template <class Entry>
    int64_t count() const {
      return index.size() / sizeof(Entry);
    }
    template <class Entry>
    Entry entry(int64_t number) const {
      Entry entry;
      std::memcpy(&entry, &index[number * sizeof(Entry)], sizeof(Entry));
      return entry;
    }
  };
  struct Place {
    const Indexed& in;
    int64_t number;  // Within the shard.
  };

  // Scans each shard, unless the cache shows that the identical file was scanned before.
  IndexedShards(const std::vector<std::filesystem::path>& paths, const ShardFormat& format, const DataSet& data);

  int64_t examples() const { return first_example_.back(); }
  Place place_of(int64_t example) const;
  const std::vector<Indexed>& all() const { return shards_; }

 private:
  std::vector<Indexed> shards_;
  std::vector<int64_t> first_example_{0};  // The first example of each shard, and then the total.
};

}  // namespace cnnbench
