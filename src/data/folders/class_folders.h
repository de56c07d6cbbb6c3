#pragma once

// Reads a data set whose pictures are separate files. Their classes come from their folders or from a table.

#include "data/base/description.h"

namespace cnnbench {

// Sets the layout and the class names of `data`. The names of folders are in byte order, which defines the labels.
void find_picture_classes(DataSet& data);

bool has_picture_split(const DataSet& data, Split split);

// Classes are matched to data.class_names by name.
std::unique_ptr<Source> open_picture_split(const DataSet& data, Split split);

}  // namespace cnnbench
