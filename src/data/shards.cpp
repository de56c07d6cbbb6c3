#include "data/shards.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <zlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/record_framing.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// <prefix>-<number>-of-<total><extension>
struct ShardName {
  std::string prefix;
  std::string number;
  std::string total;
  std::string extension;

  bool is_of(std::string_view split) const {
    const std::vector<std::string_view> words = absl::StrSplit(prefix, absl::ByAnyChar("-_."));
    return std::ranges::count(words, split) > 0;
  }
};

std::optional<ShardName> parse_name(const std::string& name) {
  const size_t of = name.rfind("-of-");
  if (name.starts_with('.') || of == std::string::npos || of == 0) return std::nullopt;
  const size_t dash = name.rfind('-', of - 1);
  if (dash == std::string::npos) return std::nullopt;
  const size_t dot = std::min(name.find('.', of), name.size());
  return ShardName{name.substr(0, dash), name.substr(dash + 1, of - dash - 1), name.substr(of + 4, dot - of - 4),
                   name.substr(dot)};
}

enum class Content { kRecords, kCompressed, kOther };

Content content_of(const fs::path& path) {
  std::array<char, kRecordHeaderBytes> buffer{};
  const std::string_view start(buffer.data(), InputFile(path).read_at(0, buffer));
  if (starts_with_record_header(start)) return Content::kRecords;
  const int magic = static_cast<uint8_t>(buffer[0]) << 8 | static_cast<uint8_t>(buffer[1]);
  const bool is_zlib = magic >> 8 == 0x78 && magic % 31 == 0;
  return magic == 0x1F8B || is_zlib ? Content::kCompressed : Content::kOther;
}

std::vector<fs::path> shards_in(const fs::path& folder, std::string_view split) {
  std::map<std::string, fs::path> by_stem;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::optional<ShardName> name = parse_name(entry.path().filename());
    if (!name || !name->is_of(split) || entry.is_directory()) continue;
    // An index or checksum beside a shard, rather than a damaged shard.
    const bool is_sidecar = !name->extension.empty() && !name->extension.starts_with(".tfrec") &&
                            content_of(entry.path()) == Content::kOther;
    if (is_sidecar && name->extension != ".gz") continue;
    const auto [twin, is_new] =
        by_stem.try_emplace(name->prefix + "-" + name->number + "-" + name->total, entry.path());
    if (!is_new) {
      throw UserError("{} and {} are two copies of one shard. Move one away.", twin->second.string(),
                      entry.path().string());
    }
  }
  std::vector<fs::path> shards;
  shards.reserve(by_stem.size());
  for (const auto& [stem, path] : by_stem) shards.push_back(path);
  return shards;
}

void inflate_file(const fs::path& from, const fs::path& to) {
  const InputFile input(from);
  AtomicFile output(to);
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 32) != Z_OK) throw std::bad_alloc();  // 32 asks for either gzip or zlib.
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> release(&stream, inflateEnd);
  std::string compressed(1 << 16, '\0');
  std::string plain(1 << 18, '\0');
  int64_t offset = 0;
  for (int status = Z_OK;;) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(compressed.data());
      offset += stream.avail_in = input.read_at(offset, compressed);
    }
    if (status == Z_STREAM_END && stream.avail_in == 0) break;
    if (status == Z_STREAM_END) inflateReset(&stream);  // Joined gzip files are a gzip file.
    stream.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream.avail_out = plain.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      throw UserError("{} is damaged: its compressed data {} near offset {}. Copy or convert this shard again.",
                      from.string(), status == Z_BUF_ERROR ? "is cut off" : "is corrupt", offset - stream.avail_in);
    }
    output.write(std::string_view(plain).substr(0, plain.size() - stream.avail_out));
  }
  output.commit();
}

}  // namespace

std::vector<fs::path> find_shards(const fs::path& folder, Split split) {
  const std::string_view word = split == Split::kTraining ? "train" : "validation";
  std::vector<fs::path> shards = shards_in(folder, word);
  return shards.empty() && fs::is_directory(folder / word) ? shards_in(folder / word, word) : shards;
}

void notice_missing_shards(const std::vector<fs::path>& shards) {
  const ShardName model = parse_name(shards[0].filename()).value_or(ShardName());
  std::set<int> numbers;
  int total = 0;
  for (const fs::path& shard : shards) {
    const ShardName name = parse_name(shard.filename()).value_or(ShardName());
    int number = 0;
    if (!absl::SimpleAtoi(name.number, &number) || !absl::SimpleAtoi(name.total, &total)) return;
    if (name.prefix != model.prefix || name.total != model.total) return;
    numbers.insert(number);
  }
  if (std::ssize(numbers) >= total) return;
  int first = numbers.contains(total) ? 1 : 0;  // Some writers count from 1.
  while (numbers.contains(first)) ++first;
  print_notice(fmt::format("{} has {} of its {} shards; the first that is missing is {}-{:0{}}-of-{}{}.",
                           shards[0].parent_path().string(), numbers.size(), total, model.prefix, first,
                           model.number.size(), model.total, model.extension));
}

fs::path plain_records_of(const fs::path& shard) {
  if (content_of(shard) != Content::kCompressed) return shard;
  const fs::path copy = cache_path("inflated", identity_of(shard));
  if (!fs::exists(copy)) inflate_file(shard, copy);
  return copy;
}

std::string identity_of(const fs::path& file) {
  return fmt::format("{} {} {}\n", fs::canonical(file).string(), fs::file_size(file),
                     fs::last_write_time(file).time_since_epoch().count());
}

}  // namespace cnnbench
