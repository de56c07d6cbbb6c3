#include "data/shards/record_source.h"

#include <absl/cleanup/cleanup.h>

#include "base/random.h"
#include "data/shards/compression.h"
#include "data/shards/indexed_shards.h"
#include "data/shards/tf_example.h"
#include "formats/record_framing.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// Checks the framing while it decompresses, so that a file that is not a shard cannot fill the disk.
void inflate_records(const InputFile& input, AtomicFile& copy) {
  std::vector<int64_t> ends;
  RecordScanner scanner(input.path().native(), ends);
  int64_t size = 0;
  inflate_file(input, [&](std::string_view piece) {
    scanner.feed(std::exchange(size, size + piece.size()), piece);
    copy.write(piece);
    return true;
  });
}

// An entry is the offset at which its record ends.
ShardFormat record_format() {
  return {.unpack_for =
              [](const InputFile& file) {
                return is_deflated(file.read_start(kRecordHeaderBytes)) ? inflate_records : Unpack();
              },
          .scan =
              [](const fs::path& path, const InputFile& plain, std::string& index) {
                std::vector<int64_t> ends;
                const absl::Cleanup keep_whole_records = [&] { index = bytes_of(std::span(ends)); };
                scan_records(plain, path.native(), ends);
              },
          .entry_bytes = sizeof(int64_t)};
}

class RecordSource : public Source {
 public:
  RecordSource(const std::vector<fs::path>& paths, const DataSet& data)
      : shards_(paths, record_format(), data), labels_(data.labels), request_(data.request) {}

  int64_t size() const override { return shards_.examples(); }
  bool is_packed() const override { return true; }

  void read(int64_t index, Example& example) const override {
    use_payload(index, [&](std::string_view payload) { parse_tf_example(payload, labels_, example, request_); });
  }

  void use_payload(int64_t index, absl::FunctionRef<void(std::string_view)> use) const {
    const auto [shard, offset, end] = record_of(index);
    thread_local std::string buffer;
    std::string_view payload;
    shard.read([&](const InputFile& file) { payload = read_record(file, offset, end, shard.path().native(), buffer); });
    try {
      use(payload);
    } catch (const WrongFeatures& error) {
      throw WrongFeatures("{}: the record at offset {} {}", shard.path().string(), offset, error.what());
    } catch (const UserError& error) {
      throw UserError("{}: the record at offset {} {}.", shard.path().string(), offset, error.what());
    }
  }

  void prefetch(int64_t index) const override {
    const auto [shard, offset, end] = record_of(index);
    shard.prefetch(offset, end - offset);
  }

  std::string locate(int64_t index) const override {
    const Record record = record_of(index);
    return fmt::format("{} at offset {}", record.shard.path().string(), record.offset);
  }

  int64_t stored_bytes() const override {
    int64_t bytes = 0;
    for (const auto& shard : shards_.all())
      bytes += shard.index.empty() ? 0 : shard.entry<int64_t>(shard.count<int64_t>() - 1);
    return bytes;
  }

  uint64_t fingerprint() const override {
    Random hash(0);
    for (const auto& shard : shards_.all()) {
      for (int64_t i = 0; i < shard.count<int64_t>(); ++i) hash = hash / shard.entry<int64_t>(i);
    }
    return hash.bits();
  }

 private:
  struct Record {
    const Shard& shard;
    int64_t offset;
    int64_t end;
  };

  Record record_of(int64_t index) const {
    const auto [in, number] = shards_.place_of(index);
    return {*in.shard, number == 0 ? 0 : in.entry<int64_t>(number - 1), in.entry<int64_t>(number)};
  }

  IndexedShards shards_;
  Labels labels_;
  DataRequest request_;
};

// Another writer's features would fail in every record, so they are reported once. So are raw pixels.
void require_usable_features(const RecordSource& source, const DataRequest& request) {
  constexpr int64_t kSampled = 8;
  std::string picture;
  for (int64_t index = 0; index < std::min(source.size(), kSampled); ++index) {
    try {
      source.use_payload(index, [&](std::string_view payload) { picture = picture_in(payload, request); });
    } catch (const WrongFeatures&) {
      throw;
    } catch (const UserError&) {
      return;  // It is reported when the record is read.
    }
    if (has_picture_signature(picture)) return;
  }
  throw UserError(
      "the first pictures, starting in {}, are not in a supported picture format. They may be raw pixels, which "
      "cnnbench does not read. Write them as JPEG or PNG.",
      source.locate(0));
}

}  // namespace

bool holds_records(const fs::path& file) try {
  const InputFile input(file);
  std::string start = input.read_start(kRecordHeaderBytes);
  if (is_deflated(start)) {
    start.clear();
    inflate_file(input, [&](std::string_view piece) { return start.append(piece).size() < kRecordHeaderBytes; });
  }
  return starts_with_record_header(start);
} catch (const UserError&) {
  return false;
}

std::unique_ptr<Source> open_records(const std::vector<fs::path>& shards, const DataSet& data) {
  auto source = std::make_unique<RecordSource>(shards, data);
  require_usable_features(*source, data.request);
  return source;
}

}  // namespace cnnbench
