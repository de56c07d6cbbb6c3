#pragma once

#include "data/data_set.h"

// Pictures in a folder for each class, at any depth. The class folders lie in train/ and in the first of val/,
// validation/, valid/ and test/, or in the data folder itself. Hidden files are passed over, and links are followed.
// With a labels file, the validation pictures need no class folders.
namespace cnnbench {

// In byte order, which gives the labels. Empty if there are no class folders.
std::vector<std::string> find_class_names(const std::filesystem::path& folder);
// The labels file names them if there are none to train on.
std::vector<std::string> find_class_names(const std::filesystem::path& folder,
                                          const std::filesystem::path& validation_labels);

// Whether the class folders lie in `folder` itself. All of it then serves as either split.
bool is_bare_class_folder(const std::filesystem::path& folder);

bool has_class_folders(const DataSet& data, Split split);

// Classes are matched to data.class_names by name.
std::unique_ptr<Source> open_class_folders(const DataSet& data, Split split);

}  // namespace cnnbench
