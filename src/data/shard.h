#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "base/file.h"

namespace cnnbench {

// Whether the file starts with a record, as it is or once it is inflated.
bool holds_records(const std::filesystem::path& file);

// One TFRecord file. If it is compressed, its records are read from an inflated copy, which offsets refer to.
class Shard {
 public:
  // Opening a file is slow on a cluster's storage, but a process may keep only so many open.
  Shard(std::filesystem::path path, bool stays_open);

  const std::filesystem::path& path() const { return path_; }
  const std::string& version() const { return version_; }

  // As scan_records and read_record. A copy that an earlier run left in the cache is made again if it is damaged.
  void scan(std::vector<int64_t>& ends) const;
  std::string_view read(int64_t offset, int64_t end, std::string& buffer) const;
  void prefetch(int64_t offset, int64_t end) const;

 private:
  std::shared_ptr<const InputFile> open() const;
  // Does nothing if the shard is plain, or if this process has made its copy.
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
