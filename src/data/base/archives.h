#pragma once

// Looks into archives such as tar and zip files, with libarchive.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/file.h"

struct archive;

namespace cnnbench {

bool has_archive_extension(const std::filesystem::path& file);

// Visits the regular files of an archive in the order of storage, and reads little but their headers. Damage is a
// UserError whose message gives only the cause.
class ArchiveReader {
 public:
  struct Member {
    std::string path;
    int64_t offset;  // Where its content starts, if the archive is a tar file that is not compressed.
    int64_t size;    // 0 for a link or a sparse file.
  };

  // `file` must outlive this.
  explicit ArchiveReader(const InputFile& file);

  std::optional<Member> next();
  // Returns the content of the member that next() returned last.
  std::string read(size_t most_bytes);

 private:
  [[noreturn]] void fail() const;

  const InputFile* file_;
  int64_t size_;
  int64_t position_ = 0;
  std::string block_;
  std::exception_ptr read_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace cnnbench
