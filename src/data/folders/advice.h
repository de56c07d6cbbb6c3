#pragma once

// Finds the commands that would work for a folder whose layout was refused.

#include "data/folders/layout.h"

namespace cnnbench {

// Each function returns sentences that follow an error message. It offers only what it has tried.

// Offers the tables nearby that name the pictures of a split. It is empty if there are none.
std::string advice_on_tables(const FolderLayout& layout, Split split, const DataRequest& request);

// For a split whose pictures are in no class folders.
std::string advice_for_flat_split(const FolderLayout& layout, Split split, const DataRequest& request);

// For data that lies deeper, in `inner`.
std::string advice_to_use(const std::filesystem::path& inner, const DataRequest& request);

}  // namespace cnnbench
