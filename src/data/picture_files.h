#pragma once

// Lists and reads pictures that are stored as separate files.

#include <filesystem>
#include <optional>
#include <set>

#include "data/source.h"

namespace cnnbench {

// Also true for the files that operating systems and file servers leave in folders.
bool is_hidden(const std::filesystem::path& path);
bool has_picture_extension(const std::filesystem::path& file);
// A file with a picture's name counts even if it is not a picture, so that the user is told about it.
bool is_picture(const std::filesystem::directory_entry& entry);

// Lists the pictures at any depth, in no particular order. Links are followed, except into `visited`.
std::vector<std::string> list_pictures(const std::filesystem::path& folder, std::set<std::filesystem::path> visited);

// For a folder with no usable data, returns a sentence about the archives or loose pictures that it holds.
std::optional<std::string> hint_at_content(const std::filesystem::path& folder);

// If a file cannot be read, only its example is faulty.
class PictureFiles : public Source {
 public:
  void add(std::string path, int32_t label) { pictures_.emplace_back(std::move(path), label); }

  int64_t size() const override { return pictures_.size(); }
  void read(int64_t index, Example& example) const override;
  void prefetch(int64_t index) const override;
  std::string locate(int64_t index) const override { return pictures_[index].first; }
  int64_t stored_bytes() const override;
  uint64_t fingerprint() const override;

 private:
  std::vector<std::pair<std::string, int32_t>> pictures_;
};

}  // namespace cnnbench
