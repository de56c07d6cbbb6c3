#pragma once

#include "data/data_set.h"
#include "data/picture.h"

namespace cnnbench {

inline std::unique_ptr<Source> open_folder(const std::filesystem::path& folder, Split split = Split::kTraining,
                                           Labels labels = {1001}) {
  DataSet data = find_data_set(folder);
  data.labels = labels;
  return open_source(data, split);
}

struct Totals {
  int64_t usable = 0;
  int64_t label_sum = 0;
  std::string skipped;
};

inline Totals read_all(const std::filesystem::path& folder, Split split = Split::kTraining) {
  const auto source = open_folder(folder, split);
  Totals totals;
  Example example;
  std::vector<uint8_t> buffer;
  for (int64_t index = 0; index < source->size(); ++index) {
    source->read(index, example);
    try {
      decode_picture(example.picture, [](Size) { return Rectangle{0, 0, 1, 1}; }, buffer);
      ++totals.usable;
      totals.label_sum += example.label;
    } catch (const BadPicture&) {
      totals.skipped += source->locate(index);
    }
  }
  return totals;
}

}  // namespace cnnbench
