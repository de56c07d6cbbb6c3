#pragma once

// Finds where the pictures of each split are. docs/data.md lists the rules.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/base/layouts.h"
#include "data/base/request.h"

namespace cnnbench {

// An archive often unpacks to a folder that holds only another folder. Returns the last of such a chain.
std::filesystem::path innermost_folder(std::filesystem::path folder);

// Throws a UserError if several folders could be the one for training.
FolderLayout find_layout(const std::filesystem::path& folder, const DataRequest& request);

// Lists the pictures that a table for this split may name.
std::vector<std::string> pictures_for_table(const FolderLayout& layout, Split split);

}  // namespace cnnbench
