#pragma once

// Reads Oxford's Flowers-102 as it is published: jpg/image_00001.jpg and so on, imagelabels.mat and setid.mat.

#include <optional>

#include "data/data_set.h"

namespace cnnbench {

// Returns `folder`, or the subfolder that torchvision downloads to.
std::optional<std::filesystem::path> find_flowers_folder(const std::filesystem::path& folder);

// The set has no names for its classes, so these are its labels, "1" to "102".
std::vector<std::string> flower_names();

// As in Paddle's benchmark, it trains on the large split, tstid, and evaluates on trnid.
std::unique_ptr<Source> open_flowers(const DataSet& data, Split split);

}  // namespace cnnbench
