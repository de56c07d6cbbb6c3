#include "data/record_source.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/random.h"
#include "data/tf_example.h"
#include "formats/record_framing.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// The cached index has one record for each shard, which gives it a checksum. The record holds a line that identifies
// the file, and then the end offsets of that file's records.
std::string title_of(const Shard& shard) {
  return fmt::format("{:?} {}\n", shard.path().filename().native(), shard.version());
}

std::vector<std::string> load_index(const fs::path& path) try { return read_records(path); } catch (const UserError&) {
  return {};
}

bool take_ends(const std::string& entry, const Shard& shard, std::vector<int64_t>& ends) {
  const std::string title = title_of(shard);
  if (!entry.starts_with(title)) return false;
  ends.resize((entry.size() - title.size()) / sizeof(int64_t));
  entry.copy(reinterpret_cast<char*>(ends.data()), ends.size() * sizeof(int64_t), title.size());
  return true;
}

}  // namespace

RecordSource::RecordSource(const std::vector<fs::path>& shards, const DataSet& data)
    : shards_(shards.size()), labels_(data.labels) {
  const fs::path cached = cache_path("index", fs::canonical(shards[0]).native());
  std::vector<std::string> entries = load_index(cached);
  entries.resize(shards.size());
  std::vector<std::string> faults(shards.size());
  const int64_t most_open = most_open_files() / 4;
  std::atomic<bool> is_new = false;
  Progress progress("Indexing", shards.size());
  parallel_for_each(shards.size(), [&](int64_t i, int thread) {
    auto& [shard, ends] = shards_[i];
    try {
      shard = std::make_unique<Shard>(shards[i], i < most_open);
      if (take_ends(std::exchange(entries[i], {}), *shard, ends)) return;
      is_new = true;
      shard->scan(ends);
      ends.shrink_to_fit();
    } catch (const UserError& error) {
      faults[i] = error.what();
    }
    if (thread == 0) progress.show(i);
  });

  for (size_t i = 0; i < shards.size(); ++i) {
    if (!faults[i].empty()) data.refuse(faults[i]);
    if (faults[i].empty() && shards_[i].ends.empty()) data.warn(shards[i].string() + " holds no records.");
    first_record_.push_back(first_record_.back() + shards_[i].ends.size());
  }
  if (first_record_.back() == 0) throw UserError("the shards in {} hold no records.", shards[0].parent_path().string());
  if (!is_new || !std::ranges::all_of(faults, &std::string::empty)) return;
  std::string index;
  for (const auto& [shard, ends] : shards_) index += frame_record(title_of(*shard).append(bytes_of(std::span(ends))));
  write_cache(cached, index);
}

RecordSource::Place RecordSource::place_of(int64_t index) const {
  const size_t number = std::ranges::upper_bound(first_record_, index) - first_record_.begin() - 1;
  const auto& [shard, ends] = shards_[number];
  const int64_t record = index - first_record_[number];
  return {*shard, record == 0 ? 0 : ends[record - 1], ends[record]};
}

void RecordSource::read(int64_t index, Example& example) const {
  const auto [shard, offset, end] = place_of(index);
  thread_local std::string buffer;
  const std::string_view payload = shard.read(offset, end, buffer);
  try {
    parse_tf_example(payload, labels_, example);
  } catch (const UserError& error) {
    throw UserError("{}: the record at offset {} {}.", shard.path().string(), offset, error.what());
  }
}

void RecordSource::prefetch(int64_t index) const {
  const auto [shard, offset, end] = place_of(index);
  shard.prefetch(offset, end);
}

std::string RecordSource::locate(int64_t index) const {
  const Place place = place_of(index);
  return fmt::format("{} at offset {}", place.shard.path().string(), place.offset);
}

uint64_t RecordSource::fingerprint() const {
  Random hash(0);
  for (const auto& [shard, ends] : shards_) {
    for (const int64_t end : ends) hash = hash / end;
  }
  return hash.bits();
}

int64_t RecordSource::stored_bytes() const {
  int64_t bytes = 0;
  for (const auto& [shard, ends] : shards_) bytes += ends.empty() ? 0 : ends.back();
  return bytes;
}

}  // namespace cnnbench
