#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

// TFRecord framing: a 64-bit length, its masked CRC-32C, the payload, and the payload's masked CRC-32C.
// Damage is a UserError that names `shown_name` and the record's offset.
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

  // Pieces come in order, and may leave out any bytes before wanted().
  void feed(int64_t offset, std::string_view piece);
  int64_t wanted() const { return start_ + header_.size(); }
  void finish(int64_t stream_size);

 private:
  std::string_view name_;
  std::vector<int64_t>* ends_;
  int64_t start_ = 0;       // Of the record whose header is next.
  int64_t last_start_ = 0;  // Of the one before.
  std::string header_;
};

// Reads little of the payloads. On damage, `ends` has the records before it.
void scan_records(const InputFile& file, std::string_view shown_name, std::vector<int64_t>& ends);

// Reads the record in [offset, end) into `buffer`, checks it, and returns its payload.
std::string_view read_record(const InputFile& file, int64_t offset, int64_t end, std::string_view shown_name,
                             std::string& buffer);

// The payloads of a whole file.
std::vector<std::string> read_records(const std::filesystem::path& path);

}  // namespace cnnbench
