#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.h"

// TFRecord framing: a 64-bit length, its masked CRC-32C, the payload, and the payload's masked CRC-32C.
// Damage is a UserError that names `shown_name` and the record's offset.
namespace cnnbench {

inline constexpr int64_t kRecordHeaderBytes = 12;
inline constexpr int64_t kRecordFramingBytes = 16;
inline constexpr int64_t kMaxRecordBytes = int64_t{256} << 20;

std::string frame_record(std::string_view payload);

// Whether `bytes` begin with a length and its checksum.
bool starts_with_record_header(std::string_view bytes);

// Checks the framing of the record at `offset` without reading its payload, and returns the offset of the next one.
int64_t skip_record(const InputFile& file, int64_t file_size, int64_t offset, std::string_view shown_name);

// Reads the record in [offset, end) into `buffer`, checks it, and returns its payload.
std::string_view read_record(const InputFile& file, int64_t offset, int64_t end, std::string_view shown_name,
                             std::string& buffer);

}  // namespace cnnbench
