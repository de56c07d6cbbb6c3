#pragma once

// Reads Parquet files that have a column of pictures and a column of classes, as those on Hugging Face's hub do.

#include "data/base/description.h"
#include "data/shards/packed_pictures.h"

namespace cnnbench {

// Chooses data.fields, and finds the names of the classes.
void find_parquet_fields(DataSet& data);

ShardFormat parquet_format(const DataSet& data);

}  // namespace cnnbench
