#pragma once

#include "data/data_set.h"
#include "data/picture.h"

namespace cnnbench {

inline DataSet data_in(const std::filesystem::path& folder, const std::filesystem::path& validation_labels = {}) {
  DataSet data = find_data_set(folder, validation_labels);
  data.labels = data.has_own_classes() ? data.own_labels() : Labels{1001};
  return data;
}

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

inline Totals read_all(const std::filesystem::path& folder, Split split = Split::kTraining,
                       const std::filesystem::path& validation_labels = {}) {
  const auto source = open_source(data_in(folder, validation_labels), split);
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
