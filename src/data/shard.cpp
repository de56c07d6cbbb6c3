#include "data/shard.h"

#include <random>

#include <absl/functional/function_ref.h>
#include <zlib.h>

#include "base/error.h"
#include "base/random.h"
#include "formats/record_framing.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// Detects gzip and zlib, the two compressions that TensorFlow writes.
bool is_deflated(std::string_view start) {
  if (start.size() < 2 || starts_with_record_header(start)) return false;
  const int magic = static_cast<uint8_t>(start[0]) << 8 | static_cast<uint8_t>(start[1]);
  return magic == 0x1F8B || ((magic & 0x8F20) == 0x0800 && magic % 31 == 0);
}

void refuse_other_content(const fs::path& path, std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> kOthers[] = {
      {"\x28\xB5\x2F\xFD", "compressed with zstd. Decompress it"},
      {"BZh", "compressed with bzip2. Decompress it"},
      {"\xFD\x37zXZ", "compressed with xz. Decompress it"},
      {"\x04\x22\x4D\x18", "compressed with lz4. Decompress it"},
      {"PK\x03\x04", "a zip archive. Unpack it"},
      {"version http", "a Git LFS pointer. Run 'git lfs pull'"},
  };
  for (const auto& [signature, what] : kOthers) {
    if (start.starts_with(signature) && !starts_with_record_header(start))
      throw UserError("{} is {}; a shard may be plain, gzip or zlib.", path.string(), what);
  }
}

// Passes the decompressed pieces to `take`, until it returns false.
void inflate_file(const InputFile& input, absl::FunctionRef<bool(std::string_view)> take) {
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
    if (status == Z_STREAM_END && stream.avail_in == 0) return;
    if (status == Z_STREAM_END) inflateReset(&stream);  // Concatenated gzip files form a valid gzip file.
    stream.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream.avail_out = plain.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      throw UserError("{} is damaged: its compressed data {} near offset {}. Copy or convert this shard again.",
                      input.path().string(), status == Z_BUF_ERROR ? "is cut off" : "is corrupt",
                      offset - stream.avail_in);
    }
    if (!take(std::string_view(plain).substr(0, plain.size() - stream.avail_out))) return;
  }
}

// Checks the framing while it decompresses, so that a file that is not a shard cannot fill the disk.
void inflate_records(const InputFile& input, const fs::path& path) {
  AtomicFile output(path);
  std::vector<int64_t> ends;
  RecordScanner scanner(input.path().native(), ends);
  int64_t size = 0;
  inflate_file(input, [&](std::string_view piece) {
    scanner.feed(std::exchange(size, size + piece.size()), piece);
    output.write(piece);
    return true;
  });
  output.commit();
}

// Returns false if the cache has no room, or cannot be written.
bool inflate_into_cache(const InputFile& input, const fs::path& path) try {
  std::error_code absent;
  for (const fs::path& old : fs::directory_iterator(path.parent_path(), absent)) {
    if (old != path && !old.filename().native().starts_with('.')) fs::remove(old, absent);
  }
  inflate_records(input, path);
  return true;
} catch (const FileError& error) {
  if (error.action != FileError::kWrite) throw;
  notice_unwritable_cache(error.what());
  return false;
}

// The copy has no name, and lasts while it is open.
std::shared_ptr<const InputFile> inflate_for_this_run(const InputFile& input) try {
  const fs::path path = fs::temp_directory_path() / fmt::format("cnnbench-shard-{:08x}", std::random_device()());
  inflate_records(input, path);
  auto copy = std::make_shared<const InputFile>(path);
  fs::remove(path);
  return copy;
} catch (const FileError& error) {
  throw UserError("{} There is no room to inflate {}. Set CNNBENCH_CACHE_DIR to a folder with room, or decompress it.",
                  error.what(), input.path().string());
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

Shard::Shard(fs::path path, bool stays_open) : path_(std::move(path)), stays_open_(stays_open), plain_path_(path_) {
  auto file = std::make_shared<const InputFile>(path_);
  version_ = file->version();
  const std::string start = file->read_start(kRecordHeaderBytes);
  refuse_other_content(path_, start);
  if (!is_deflated(start)) {
    if (stays_open) file_ = std::move(file);
    return;
  }
  plain_path_ =
      cache_path("inflated shards", fs::canonical(path_).native()) / fmt::format("{:016x}", stable_hash(version_));
  is_fresh_ = false;
  try {
    file = open();
    if (stays_open) file_ = std::move(file);
  } catch (const FileError&) {
    refresh_copy();
  }
}

void Shard::refresh_copy() const {
  const std::scoped_lock lock(mutex_);
  if (is_fresh_) return;
  const InputFile input(path_);
  if (!inflate_into_cache(input, plain_path_)) {
    file_ = inflate_for_this_run(input);
  } else if (stays_open_) {
    file_ = std::make_shared<const InputFile>(plain_path_);
  }
  is_fresh_ = true;
}

std::shared_ptr<const InputFile> Shard::open() const {
  const std::scoped_lock lock(mutex_);
  return file_ ? file_ : std::make_shared<const InputFile>(plain_path_);
}

// An earlier copy that was cut between two records would look undamaged.
void Shard::scan(std::vector<int64_t>& ends) const {
  refresh_copy();
  scan_records(*open(), path_.native(), ends);
}

std::string_view Shard::read(int64_t offset, int64_t end, std::string& buffer) const {
  try {
    return read_record(*open(), offset, end, path_.native(), buffer);
  } catch (const UserError&) {
    if (InputFile(path_).version() != version_)
      throw UserError("{} has changed since this run began. Start it again.", path_.string());
  }
  refresh_copy();
  return read_record(*open(), offset, end, path_.native(), buffer);
}

void Shard::prefetch(int64_t offset, int64_t end) const try {
  open()->prefetch(offset, end - offset);
} catch (const UserError&) {
  return;  // The read will report the error.
}

}  // namespace cnnbench
