#pragma once

// Reads one TFRecord file, which may be compressed.

#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "base/file.h"

namespace cnnbench {

// True if the file starts with a record, either directly or after decompression.
bool holds_records(const std::filesystem::path& file);

// If the file is compressed, its records are read from a decompressed copy, and offsets refer to that copy.
class Shard {
 public:
  // Opening a file is slow on a cluster's storage, but a process may keep only so many open.
  Shard(std::filesystem::path path, bool stays_open);

  const std::filesystem::path& path() const { return path_; }
  const std::string& version() const { return version_; }

  // These work as scan_records and read_record do. A damaged copy that an earlier run left in the cache is made again.
  void scan(std::vector<int64_t>& ends) const;
  std::string_view read(int64_t offset, int64_t end, std::string& buffer) const;
  void prefetch(int64_t offset, int64_t end) const;

 private:
  std::shared_ptr<const InputFile> open() const;
  // Does nothing if the shard is not compressed, or if this process made the copy.
  void refresh_copy() const;

  std::filesystem::path path_;
  bool stays_open_;
  std::string version_;
  std::filesystem::path plain_path_;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const InputFile> file_;  // Null if it is opened for each use.
  mutable bool is_fresh_ = true;
};

}  // namespace cnnbench
