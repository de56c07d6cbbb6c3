#pragma once

// Lists the pictures that a user wants classified.

#include <deque>
#include <span>

#include "data/base/source.h"

namespace cnnbench {

// Each example has the label 0. The list stores a folder's path only once, so it takes little more than the names.
class UnlabelledPictures : public Source {
 public:
  // Each path is a file, or a folder whose pictures are taken in sorted order. Throws a UserError if a path does not
  // exist, or if there is no picture at all.
  explicit UnlabelledPictures(std::span<const std::string> paths);

  int64_t size() const override { return std::ssize(files_); }
  void read(int64_t index, Example& example) const override;
  std::string locate(int64_t index) const override;
  // Only training needs these.
  int64_t stored_bytes() const override { return 0; }
  uint64_t fingerprint() const override { return 0; }

 private:
  struct File {
    size_t folder;
    size_t name_start;
  };

  void add(std::string_view path);
  std::pair<std::string_view, std::string_view> folder_and_name(const File& file) const;

  std::vector<std::string> folders_;
  std::string names_;  // A zero byte ends each.
  std::deque<File> files_;
};

}  // namespace cnnbench
