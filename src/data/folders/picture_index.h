#pragma once

// Finds the picture that a cell of a table names.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <absl/hash/hash.h>

namespace cnnbench {

// Spreadsheets and pandas turn "007" into "7" and "7" into "7.0". Returns "7" for all three, and other text as it is.
std::string_view plain_number(std::string_view text);

// A cell may have another suffix than the file or none, and a path from another machine. So the picture is the one
// whose path agrees with the cell best, from the end.
class PictureIndex {
 public:
  struct Match {
    size_t picture;
    int agreement;                // Of two cells that name one picture, the one that agrees better means it.
    std::optional<size_t> rival;  // Another picture that agrees as well.
  };

  // `paths` must outlive this.
  explicit PictureIndex(std::span<const std::string> paths);

  std::optional<Match> find(std::string_view cell) const;

 private:
  std::span<const std::string> paths_;
  std::unordered_map<std::string_view, std::vector<size_t>> by_name_;
  // Only for names that several pictures have.
  using FolderAndName = std::pair<std::string_view, std::string_view>;
  std::unordered_map<FolderAndName, std::vector<size_t>, absl::Hash<FolderAndName>> by_folder_and_name_;
};

}  // namespace cnnbench
