#pragma once

// Reads WebDataset's tar files. The files of one example follow each other, and their names differ only after the
// first dot, as in 0007.jpg and 0007.cls.

#include "data/base/description.h"
#include "data/shards/packed_pictures.h"

namespace cnnbench {

// Returns one of the first shards whose examples have a picture and another file. Tar files of plain pictures have
// none.
std::optional<std::filesystem::path> first_webdataset_shard(const ShardFiles& files);

// Chooses data.fields by the first example, and looks for the names of the classes.
void find_webdataset_fields(DataSet& data);

ShardFormat webdataset_format(const DataSet& data);

}  // namespace cnnbench
