#pragma once

// Reads a data set that has one folder of pictures for each class.

#include "data/data_set.h"

namespace cnnbench {

// The pictures may lie at any depth in their class folder. The class folders are in train/ and in the first of val/,
// validation/, valid/ and test/, or in the data folder itself. Hidden files are skipped, and links are followed. With a
// labels file, the validation pictures need no class folders.

// Returns the names in byte order, which defines the labels. The list is empty if there are no class folders.
std::vector<std::string> find_class_names(const std::filesystem::path& folder);
// If there are no class folders for training, the names come from the labels file.
std::vector<std::string> find_class_names(const std::filesystem::path& folder,
                                          const std::filesystem::path& validation_labels);

// True if the class folders are directly in `folder`. All its pictures then serve as either split.
bool is_bare_class_folder(const std::filesystem::path& folder);

bool has_class_folders(const DataSet& data, Split split);

// Classes are matched to data.class_names by name.
std::unique_ptr<Source> open_class_folders(const DataSet& data, Split split);

}  // namespace cnnbench
