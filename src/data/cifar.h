#pragma once

// Reads CIFAR-10 and CIFAR-100 as they are published, in their Python or their binary form.

#include <optional>

#include "data/data_set.h"

namespace cnnbench {

// Looks in `folder`, and in the subfolders that the published archives unpack to.
std::optional<DataSet> find_cifar(const std::filesystem::path& folder, const DataRequest& request);

bool has_cifar_split(const DataSet& data, Split split);

// Holds the split in memory.
std::unique_ptr<Source> open_cifar(const DataSet& data, Split split);

}  // namespace cnnbench
