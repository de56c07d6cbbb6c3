#pragma once

// Finds where the pictures of each split are. docs/data.md lists the rules.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/request.h"
#include "data/source.h"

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

// An archive often unpacks to a folder that holds only another folder. Returns the last of such a chain.
std::filesystem::path innermost_folder(std::filesystem::path folder);

// Throws a UserError if several folders could be the one for training.
FolderLayout find_layout(const std::filesystem::path& folder, const DataRequest& request);

// Lists the pictures that a table for this split may name.
std::vector<std::string> pictures_for_table(const FolderLayout& layout, Split split);

}  // namespace cnnbench
