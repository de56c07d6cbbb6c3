#pragma once

// Reads and writes TFRecord framing: a 64-bit length, its masked CRC-32C, the payload, and the payload's masked
// CRC-32C. Damage causes a UserError that names `shown_name` and the record's offset.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace cnnbench {

inline constexpr int64_t kRecordHeaderBytes = 12;
inline constexpr int64_t kRecordFramingBytes = 16;

std::string frame_record(std::string_view payload);

// Whether `bytes` begin with a length and its checksum.
bool starts_with_record_header(std::string_view bytes);

// Checks the framing of a stream of records, and adds to `ends` the offset after each whole one.
class RecordScanner {
 public:
  RecordScanner(std::string_view shown_name, std::vector<int64_t>& ends) : name_(shown_name), ends_(&ends) {}

  // Pieces must come in order. They may skip any bytes before wanted().
  void feed(int64_t offset, std::string_view piece);
  int64_t wanted() const { return start_ + header_.size(); }
  void finish(int64_t stream_size);

 private:
  std::string_view name_;
  std::vector<int64_t>* ends_;
  int64_t start_ = 0;       // The offset of the record whose header comes next.
  int64_t last_start_ = 0;  // The offset of the previous record.
  std::string header_;
};

// Skips most of the payload bytes. If it finds damage, `ends` holds the records before that point.
void scan_records(const InputFile& file, std::string_view shown_name, std::vector<int64_t>& ends);

// Reads the record in [offset, end) into `buffer`, checks it, and returns its payload.
std::string_view read_record(const InputFile& file, int64_t offset, int64_t end, std::string_view shown_name,
                             std::string& buffer);

// Returns the payloads of a whole file.
std::vector<std::string> read_records(const std::filesystem::path& path);

}  // namespace cnnbench
