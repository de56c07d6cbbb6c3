#pragma once

// Reads the names of classes from the metadata that comes with shards.

#include <filesystem>
#include <string>
#include <vector>

namespace cnnbench {

// Each function returns the names in the order of their labels, or none. A name that is there twice gets a number, and
// ImageNet's names become its synset ids, since its classes are spelt in many ways.

// `json` is what Hugging Face's datasets package writes about a data set.
std::vector<std::string> class_names_in_info(std::string_view json, const std::string& feature);

// Looks in `folder` for classnames.txt, classes.txt and dataset_info.json.
std::vector<std::string> class_names_beside(const std::filesystem::path& folder, const std::string& feature);

}  // namespace cnnbench
