#include "data/shards/compression.h"

#include <memory>

#include <zlib.h>

#include "formats/record_framing.h"

namespace cnnbench {

bool is_deflated(std::string_view start) {
  if (start.size() < 2 || starts_with_record_header(start)) return false;
  const int magic = static_cast<uint8_t>(start[0]) << 8 | static_cast<uint8_t>(start[1]);
  return magic == 0x1F8B || ((magic & 0x8F20) == 0x0800 && magic % 31 == 0);
}

void refuse_git_lfs_pointer(const std::filesystem::path& path, std::string_view start) {
  if (is_git_lfs_pointer(start)) throw UserError("{} is a Git LFS pointer. Run 'git lfs pull'.", path.string());
}

void refuse_other_packing(const std::filesystem::path& path, std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> kOthers[] = {
      {"\x28\xB5\x2F\xFD", "compressed with zstd. Decompress it"},
      {"BZh", "compressed with bzip2. Decompress it"},
      {"\xFD\x37zXZ", "compressed with xz. Decompress it"},
      {"\x04\x22\x4D\x18", "compressed with lz4. Decompress it"},
      {"PK\x03\x04", "a zip archive. Unpack it"},
  };
  refuse_git_lfs_pointer(path, start);
  for (const auto& [signature, what] : kOthers) {
    if (start.starts_with(signature) && !starts_with_record_header(start))
      throw UserError("{} is {}; a shard may be plain, gzip or zlib.", path.string(), what);
  }
}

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

}  // namespace cnnbench
