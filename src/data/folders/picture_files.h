#pragma once

// Lists and reads pictures that are stored as separate files.

#include <filesystem>
#include <optional>
#include <set>

#include <absl/functional/function_ref.h>

#include "data/base/source.h"

namespace cnnbench {

// Also true for the files that operating systems and file servers leave in folders.
bool is_hidden(const std::filesystem::path& path);
bool has_picture_extension(std::string_view file);
// True for the descriptions, labels and scripts that come with many data sets.
bool is_note(const std::filesystem::path& file);
// A file with a picture's name counts even if it is not a picture, so that the user is told about it.
bool is_picture(const std::filesystem::directory_entry& entry);

// Returns the names in byte order, without hidden ones.
std::vector<std::string> folders_in(const std::filesystem::path& folder);

struct Listing {
  std::vector<std::string> pictures;
  std::vector<std::string> others;  // The files that are neither pictures nor notes, and so may be data that we miss.
};
// Lists the files at any depth, in no particular order. Links are followed, except into `visited`.
Listing list_files(const std::filesystem::path& folder, std::set<std::filesystem::path> visited = {});

// Finds the same files, and keeps none.
using FileVisitor = absl::FunctionRef<void(const std::filesystem::path& file, bool is_picture)>;
void for_each_file(const std::filesystem::path& folder, std::set<std::filesystem::path>& visited, FileVisitor visit);

// Returns a picture at any depth. It gives up after some thousands of other files.
std::optional<std::filesystem::path> find_a_picture(const std::filesystem::path& folder);
bool has_loose_pictures(const std::filesystem::path& folder);

// If the file cannot be read, only its example is faulty.
void read_picture_file(const std::string& path, Example& example);

class PictureFiles : public Source {
 public:
  void add(std::string path, int32_t label) { pictures_.emplace_back(std::move(path), label); }

  int64_t size() const override { return pictures_.size(); }
  void read(int64_t index, Example& example) const override;
  int32_t label(int64_t index) const override { return pictures_[index].second; }
  void prefetch(int64_t index) const override;
  std::string locate(int64_t index) const override { return pictures_[index].first; }
  int64_t stored_bytes() const override;
  uint64_t fingerprint() const override;

 private:
  std::vector<std::pair<std::string, int32_t>> pictures_;
};

}  // namespace cnnbench
