#include "formats/record_framing.h"

#include <array>
#include <bit>
#include <utility>

#include <absl/crc/crc32c.h>

#include "base/error.h"
#include "base/text.h"

namespace cnnbench {
namespace {

static_assert(std::endian::native == std::endian::little, "file formats are read and written as they lie in memory");

template <class T>
T decode(std::string_view bytes) {
  T value = 0;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

template <class T>
std::string encode(T value) {
  return std::string(bytes_of(std::span(&value, 1)));
}

uint32_t masked_crc(std::string_view bytes) {
  return std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 15) + 0xA282EAD8;
}

[[noreturn]] void fail(std::string_view name, int64_t offset, std::string_view cause) {
  throw UserError("{} is damaged: the record at offset {} {}. Copy or convert this shard again.", name, offset, cause);
}

constexpr std::string_view kCutOff = "is cut off by the end of the file";

}  // namespace

std::string frame_record(std::string_view payload) {
  const std::string length = encode<uint64_t>(payload.size());
  return length + encode(masked_crc(length)) + std::string(payload) + encode(masked_crc(payload));
}

bool starts_with_record_header(std::string_view bytes) {
  return bytes.size() >= kRecordHeaderBytes && masked_crc(bytes.substr(0, 8)) == decode<uint32_t>(bytes.substr(8));
}

void RecordScanner::feed(int64_t offset, std::string_view piece) {
  while (wanted() < offset + std::ssize(piece)) {
    header_ += piece.substr(wanted() - offset, kRecordHeaderBytes - header_.size());
    if (header_.size() < kRecordHeaderBytes) return;
    if (start_ > 0) ends_->push_back(start_);
    if (!starts_with_record_header(header_)) fail(name_, start_, "has a length that fails its checksum");
    const auto length = decode<uint64_t>(header_);
    if (length > kMaxReadBytes) {
      throw UserError("{}: the record at offset {} claims {} bytes, and the limit is {}.", name_, start_, length,
                      format_bytes(kMaxReadBytes));
    }
    last_start_ = std::exchange(start_, start_ + kRecordFramingBytes + static_cast<int64_t>(length));
    header_.clear();
  }
}

void RecordScanner::finish(int64_t stream_size) {
  if (start_ > stream_size) fail(name_, last_start_, kCutOff);
  if (start_ > 0) ends_->push_back(start_);
  if (start_ < stream_size) fail(name_, start_, kCutOff);
}

void scan_records(const InputFile& file, std::string_view shown_name, std::vector<int64_t>& ends) {
  RecordScanner scanner(shown_name, ends);
  std::array<char, 4096> piece{};
  const int64_t size = file.size();
  while (scanner.wanted() < size) {
    const int64_t offset = scanner.wanted();
    const int64_t count = file.read_at(offset, std::span(piece).first(std::min<int64_t>(piece.size(), size - offset)));
    if (count == 0) break;
    scanner.feed(offset, {piece.data(), static_cast<size_t>(count)});
  }
  scanner.finish(size);
}

std::string_view read_record(const InputFile& file, int64_t offset, int64_t end, std::string_view shown_name,
                             std::string& buffer) {
  buffer.resize(end - offset);
  if (file.read_at(offset, buffer) < end - offset) fail(shown_name, offset, kCutOff);
  const std::string_view record = buffer;
  const std::string_view payload = record.substr(kRecordHeaderBytes, record.size() - kRecordFramingBytes);
  if (!starts_with_record_header(record) || masked_crc(payload) != decode<uint32_t>(record.substr(record.size() - 4))) {
    fail(shown_name, offset, "fails its checksum");
  }
  return payload;
}

std::vector<std::string> read_records(const std::filesystem::path& path) {
  const InputFile file(path);
  std::vector<int64_t> ends;
  scan_records(file, path.native(), ends);
  std::vector<std::string> payloads;
  payloads.reserve(ends.size());
  std::string buffer;
  for (int64_t offset = 0; const int64_t end : ends)
    payloads.emplace_back(read_record(file, std::exchange(offset, end), end, path.native(), buffer));
  return payloads;
}

}  // namespace cnnbench
