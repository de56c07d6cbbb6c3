#include "data/shards/extent.h"

#include <algorithm>

#include <snappy.h>

namespace cnnbench {
namespace {

constexpr int64_t kSnappyBlockBytes = 1 << 16;

// A stream is its expanded length, and then elements. Each is either literal bytes or a copy of earlier output.
struct SnappyElement {
  int64_t length;
  int64_t distance = 0;  // How far back a copy starts.
};

uint64_t take_little_endian(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw UserError("a Snappy stream is cut off");
  uint64_t number = 0;
  for (size_t i = 0; i < count; ++i) number |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  bytes.remove_prefix(count);
  return number;
}

SnappyElement take_element(std::string_view& bytes) {
  const auto take = [&](size_t count) { return static_cast<int64_t>(take_little_endian(bytes, count)); };
  const int64_t tag = take(1), kind = tag & 3, rest = tag >> 2;
  if (kind == 1) return {4 + (rest & 7), (rest >> 3) << 8 | take(1)};
  if (kind != 0) return {rest + 1, take(kind == 2 ? 2 : 4)};
  const int64_t length = 1 + (rest < 60 ? rest : take(rest - 59));
  if (length > std::ssize(bytes)) throw UserError("a Snappy stream is cut off");
  bytes.remove_prefix(length);
  return {length};
}

std::string varint_of(uint32_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

}  // namespace

bool read_extent(const InputFile& file, const FileExtent& extent, std::string& picture) {
  if (extent.expanded_bytes == 0) {
    picture.resize(extent.size);
    return file.read_at(extent.offset, picture) == extent.size;
  }
  thread_local std::string stream;
  const std::string length = varint_of(extent.expanded_bytes);
  stream.resize(length.size() + extent.stored_bytes);
  length.copy(stream.data(), length.size());
  if (file.read_at(extent.offset, std::span(stream).subspan(length.size())) != extent.stored_bytes) return false;
  thread_local std::string expanded;
  if (expanded.size() < extent.expanded_bytes) expanded.resize(extent.expanded_bytes);
  if (!snappy::RawUncompress(stream.data(), stream.size(), expanded.data())) return false;
  picture.assign(expanded, extent.start, extent.size);
  return true;
}

SnappyBlocks::SnappyBlocks(std::string_view stream, int64_t offset) {
  std::string_view rest = stream;
  while (take_little_endian(rest, 1) >= 0x80) continue;
  const auto stored = [&] { return offset + std::ssize(stream) - std::ssize(rest); };
  boundaries_.push_back({0, stored()});
  int64_t expanded = 0;
  while (!rest.empty()) {
    if (expanded > 0 && expanded % kSnappyBlockBytes == 0) boundaries_.push_back({expanded, stored()});
    const auto [length, distance] = take_element(rest);
    if (distance > expanded) throw UserError("a Snappy stream is corrupt");
    while (expanded - distance < boundaries_.back().expanded) boundaries_.pop_back();
    expanded += length;
  }
  boundaries_.push_back({expanded, stored()});
}

FileExtent SnappyBlocks::extent_of(int64_t start, int64_t size) const {
  if (size == 0) return {};
  if (start + size > boundaries_.back().expanded) throw UserError("a Snappy stream is cut off");
  const Boundary first = *std::prev(std::ranges::upper_bound(boundaries_, start, {}, &Boundary::expanded));
  const Boundary end = *std::ranges::lower_bound(boundaries_, start + size, {}, &Boundary::expanded);
  const auto narrow = [](int64_t bytes) { return static_cast<uint32_t>(bytes); };
  return {first.stored, narrow(end.stored - first.stored), narrow(end.expanded - first.expanded),
          narrow(start - first.expanded), narrow(size)};
}

}  // namespace cnnbench
