#include "base/record_framing.h"

#include <array>
#include <bit>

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

int64_t skip_record(const InputFile& file, int64_t file_size, int64_t offset, std::string_view shown_name) {
  std::array<char, kRecordHeaderBytes> buffer{};
  const std::string_view header(buffer.data(), file.read_at(offset, buffer));
  if (header.size() < kRecordHeaderBytes) fail(shown_name, offset, kCutOff);
  if (!starts_with_record_header(header)) fail(shown_name, offset, "has a length that fails its checksum");
  const auto length = decode<uint64_t>(header);
  if (length > kMaxRecordBytes) {
    throw UserError("{}: the record at offset {} claims {} bytes, and the limit is {}.", shown_name, offset, length,
                    format_bytes(kMaxRecordBytes));
  }
  const int64_t end = offset + kRecordFramingBytes + static_cast<int64_t>(length);
  if (end > file_size) fail(shown_name, offset, kCutOff);
  return end;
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

}  // namespace cnnbench
