#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "data/source.h"

namespace cnnbench {

enum class DataFormat { kRecords, kClassFolders, kCifar };

struct DataSet {
  std::filesystem::path folder;
  DataFormat format = DataFormat::kRecords;
  std::vector<std::string> class_names;  // By stored label. Empty where the data does not say.

  // The caller's to set.
  Labels labels;
  double validation_split = 0;  // The share of each training class folder that is held out.
  uint64_t seed = 0;            // Chooses which pictures those are.
  bool cache = false;
  bool repeat_first = false;  // In training only.
};

// Recognises what `folder` holds, without reading the examples.
DataSet find_data_set(const std::filesystem::path& folder);

// Reads the split's first example too, so that a wrong format shows at once.
std::unique_ptr<Source> open_source(const DataSet& data, Split split);

}  // namespace cnnbench
