#pragma once

// These say where the examples of a data set lie: in folders, in the lines of a table, or in shards.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/base/names.h"

namespace cnnbench {

struct SplitFolder {
  std::filesystem::path path;
  std::string within_class;  // If not empty, the split is the folder of this name in each class folder.
  bool is_test = false;

  bool operator==(const SplitFolder&) const = default;
};

// Without folders for splits, both are the data folder itself.
struct FolderLayout {
  std::optional<SplitFolder> training;
  std::optional<SplitFolder> validation;

  const std::optional<SplitFolder>& of(Split split) const { return split == Split::kTraining ? training : validation; }
  // The split must exist.
  const std::filesystem::path& path_of(Split split) const;
  bool is_bare() const { return training && training == validation; }
};

struct LabelledPicture {
  std::string path;
  std::string class_name;
  int64_t line = 0;
  const SplitWord* split = nullptr;  // Null unless the table has a column for it.
};

struct MatchedLabels {
  std::vector<LabelledPicture> pictures;  // Sorted by file name.
  std::vector<std::string> unlisted;      // The pictures that have no line.
  int64_t spare_lines = 0;                // The number of lines that name a missing picture.
  std::string column;                     // Where the classes were found. Empty if the file names no pictures.
};

enum class Container { kRecords, kWebDataset, kParquet };

// Each list is sorted by name. If no shard names a split, all are for training, and `is_bare` is set.
struct ShardFiles {
  Container container = Container::kRecords;
  std::vector<std::filesystem::path> training;
  std::vector<std::filesystem::path> validation;
  std::vector<std::filesystem::path> unused;
  bool is_bare = false;

  const std::vector<std::filesystem::path>& of(Split split) const {
    return split == Split::kTraining || is_bare ? training : validation;
  }
};

}  // namespace cnnbench
