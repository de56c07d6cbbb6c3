#include "data/shards/indexed_shards.h"

#include <algorithm>
#include <atomic>

#include "base/parallel.h"
#include "base/progress.h"
#include "formats/record_framing.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// The cached index has one record for each shard, which gives it a checksum. The record holds a line that identifies
// the file, and then that file's entries.
std::string index_title(const Shard& shard) {
  return fmt::format("{:?} {}\n", shard.path().filename().native(), shard.version());
}

std::vector<std::string> load_index(const fs::path& path) try { return read_records(path); } catch (const UserError&) {
  return {};
}

}  // namespace

IndexedShards::IndexedShards(const std::vector<fs::path>& paths, const ShardFormat& format, const DataSet& data)
    : shards_(paths.size()) {
  const fs::path cached = cache_path("index", fs::weakly_canonical(paths[0]).native() + format.key);
  std::vector<std::string> records = load_index(cached);
  records.resize(paths.size());
  std::vector<std::string> faults(paths.size());
  const int64_t most_open = most_open_files() / 4;
  std::atomic<bool> is_new = false;
  Progress progress("Indexing", paths.size());
  parallel_for_each(paths.size(), [&](int64_t i, int thread) {
    auto& [shard, index] = shards_[i];
    try {
      shard = std::make_unique<Shard>(paths[i], format, i < most_open);
      if (const std::string title = index_title(*shard); records[i].starts_with(title)) {
        index = std::move(records[i].erase(0, title.size()));
        return;
      }
      is_new = true;
      format.scan(paths[i], *shard->open_for_scan(), index);
      index.shrink_to_fit();
    } catch (const UserError& error) {
      faults[i] = error.what();
    }
    if (thread == 0) progress.show(i);
  });

  for (size_t i = 0; i < paths.size(); ++i) {
    if (!faults[i].empty()) data.refuse(faults[i]);
    if (faults[i].empty() && shards_[i].index.empty()) data.warn(paths[i].string() + " holds no records.");
    first_example_.push_back(first_example_.back() + shards_[i].index.size() / format.entry_bytes);
  }
  if (examples() == 0)
    throw UserError("the shards in {} hold no records that can be read.", paths[0].parent_path().string());
  if (!is_new || !std::ranges::all_of(faults, &std::string::empty)) return;
  std::string file;
  for (const auto& [shard, index] : shards_) file += frame_record(index_title(*shard) + index);
  write_cache(cached, file);
}

IndexedShards::Place IndexedShards::place_of(int64_t example) const {
  const size_t number = std::ranges::upper_bound(first_example_, example) - first_example_.begin() - 1;
  return {shards_[number], example - first_example_[number]};
}

}  // namespace cnnbench
