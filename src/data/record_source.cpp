#include "data/record_source.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/record_framing.h"
#include "data/shards.h"
#include "data/tf_example.h"

namespace cnnbench {

RecordSource::RecordSource(std::vector<std::filesystem::path> shards, const Labels& labels)
    : shards_(std::move(shards)), files_(shards_.size()), labels_(labels) {
  parallel_for_each(shards_.size(), [&](int64_t shard, int) { files_[shard] = plain_records_of(shards_[shard]); });

  std::string key = "index 1\n";
  for (const auto& shard : shards_) key += identity_of(shard);
  if (const auto cached = cache_path("index", key); !load_index(cached)) {
    build_index();
    save_index(cached);
  }

  for (size_t shard = 0; shard < shards_.size(); ++shard) {
    if (first_record_[shard] == first_record_[shard + 1]) print_notice(shards_[shard].string() + " holds no records.");
  }
  if (ends_.empty()) throw UserError("the shards in {} hold no records.", shards_[0].parent_path().string());
}

void RecordSource::build_index() {
  std::vector<std::vector<int64_t>> ends(shards_.size());
  parallel_for_each(shards_.size(), [&](int64_t shard, int) {
    const InputFile file(files_[shard]);
    for (int64_t offset = 0, size = file.size(); offset < size;) {
      offset = ends[shard].emplace_back(skip_record(file, size, offset, shards_[shard].native()));
    }
  });
  first_record_ = {0};
  for (const std::vector<int64_t>& of_shard : ends) {
    ends_.insert(ends_.end(), of_shard.begin(), of_shard.end());
    first_record_.push_back(ends_.size());
  }
}

// The index is stored as one record, for the sake of its checksum.
void RecordSource::save_index(const std::filesystem::path& path) const {
  write_cache(path, frame_record(std::string(bytes_of(std::span(first_record_))).append(bytes_of(std::span(ends_)))));
}

bool RecordSource::load_index(const std::filesystem::path& path) {
  std::string buffer;
  std::string_view payload;
  try {
    const InputFile file(path);
    payload = read_record(file, 0, skip_record(file, file.size(), 0, ""), "", buffer);
  } catch (const UserError&) {
    return false;
  }
  const size_t table = shards_.size() + 1;
  if (payload.size() <= table * sizeof(int64_t)) return false;
  first_record_.resize(table);
  ends_.resize(payload.size() / sizeof(int64_t) - table);
  std::memcpy(first_record_.data(), payload.data(), table * sizeof(int64_t));
  std::memcpy(ends_.data(), &payload[table * sizeof(int64_t)], ends_.size() * sizeof(int64_t));
  return true;
}

RecordSource::Place RecordSource::place_of(int64_t index) const {
  const size_t shard = std::ranges::upper_bound(first_record_, index) - first_record_.begin() - 1;
  return {shard, index == first_record_[shard] ? 0 : ends_[index - 1]};
}

void RecordSource::read(int64_t index, Example& example) const {
  const auto [shard, offset] = place_of(index);
  thread_local std::string buffer;
  // Opened for each record, which costs microseconds: ImageNet has as many shards as a process may have open files.
  const std::string_view payload =
      read_record(InputFile(files_[shard]), offset, ends_[index], shards_[shard].native(), buffer);
  try {
    parse_tf_example(payload, labels_, example);
  } catch (const UserError& error) {
    throw UserError("{}: the record at offset {} {}.", shards_[shard].string(), offset, error.what());
  }
}

std::string RecordSource::locate(int64_t index) const {
  const auto [shard, offset] = place_of(index);
  return fmt::format("{} at offset {}", shards_[shard].string(), offset);
}

int64_t RecordSource::stored_bytes() const {
  int64_t bytes = 0;
  for (const std::filesystem::path& file : files_) bytes += std::filesystem::file_size(file);
  return bytes;
}

}  // namespace cnnbench
