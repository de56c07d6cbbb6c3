#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include <absl/functional/function_ref.h>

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

  // As scan_records and read_record.
  void scan(std::vector<int64_t>& ends) const;
  std::string_view read(int64_t offset, int64_t end, std::string& buffer) const;
  void prefetch(int64_t offset, int64_t end) const;

 private:
  // Returns whether the copy can be opened again.
  bool open_inflated_copy();
  void with_file(absl::FunctionRef<void(const InputFile&)> use) const;

  std::filesystem::path path_;
  std::filesystem::path plain_path_;
  std::unique_ptr<InputFile> file_;
  std::string version_;
};

}  // namespace cnnbench
