#pragma once

// Recognises folders that look like classes but may be something else, so that no run trains on guessed labels.

#include <span>

#include "data/base/description.h"
#include "data/folders/layout.h"

namespace cnnbench {

// Throws a UserError if the folders in this split are not classes.
void require_class_folders(const FolderLayout& layout, Split split, const DataRequest& request);

// Throws a UserError if the pictures have their classes in files beside them.
void require_no_unpacked_shards(const std::filesystem::path& folder);

// Refuses an archive in `root` whose pictures have not been unpacked, because a class would be missing.
void check_archives(const std::filesystem::path& root, const DataSet& data);

// Warns if the classes seem to lie one level deeper, or if masks lie among the pictures. Each list has the sorted
// pictures of one of `class_folders`.
void check_class_content(std::span<const std::string> names, std::span<const std::filesystem::path> class_folders,
                         std::span<const std::vector<std::string>> pictures, const DataSet& data);

// Warns of classes that may be a split or a missing label, and of names that differ only in case or leading zeros.
void check_class_names(const DataSet& data);

}  // namespace cnnbench
