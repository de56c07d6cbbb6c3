#pragma once

// Reads CIFAR-10 as it is published, in its Python or its binary form.

#include <optional>

#include "data/data_set.h"

namespace cnnbench {

// Returns the folder that holds data_batch_1 or test_batch: either `folder`, or the subfolder that the published
// archive unpacks to.
std::optional<std::filesystem::path> find_cifar_folder(const std::filesystem::path& folder);

std::vector<std::string> cifar_class_names();

bool has_cifar_split(const DataSet& data, Split split);

// Holds the split in memory.
std::unique_ptr<Source> open_cifar(const DataSet& data, Split split);

}  // namespace cnnbench
