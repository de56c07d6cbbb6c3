#pragma once

#include <filesystem>
#include <optional>
#include <set>

#include "data/source.h"

// Pictures that each have a file of their own.
namespace cnnbench {

// Also what operating systems and file servers leave in folders.
bool is_hidden(const std::filesystem::path& path);
bool has_picture_extension(const std::filesystem::path& file);
// A file with a picture's name counts even if it is none, so that the user hears of it.
bool is_picture(const std::filesystem::directory_entry& entry);

// At any depth, in no order. Links are followed, but not into `visited`.
std::vector<std::string> list_pictures(const std::filesystem::path& folder, std::set<std::filesystem::path> visited);

// For a folder with nothing to use: a sentence on the archives or loose pictures that it has instead.
std::optional<std::string> hint_at_content(const std::filesystem::path& folder);

// A file that cannot be read is a fault of its example alone.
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
