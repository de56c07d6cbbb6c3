#pragma once

#include "data/data_set.h"
#include "data/pictures/picture.h"

namespace cnnbench {

inline DataSet data_in(const std::filesystem::path& folder, DataRequest request = {}) {
  request.folder = folder;
  DataSet data = find_data_set(request);
  data.labels = data.has_own_classes() ? data.own_labels() : Labels{1001};
  return data;
}

inline std::unique_ptr<Source> open_folder(const std::filesystem::path& folder, Split split = Split::kTraining,
                                           Labels labels = {1001}) {
  DataSet data = find_data_set({folder});
  data.labels = labels;
  return open_source(data, split);
}

// Returns the class of each example by its name, or by its label if the data has no names.
inline std::vector<std::string> classes_in(const DataSet& data, Split split = Split::kTraining) {
  const auto source = open_source(data, split);
  std::vector<std::string> names;
  Example example;
  for (int64_t index = 0; index < source->size(); ++index) {
    source->read(index, example);
    names.push_back(data.class_names.empty() ? std::to_string(example.label) : data.class_names.at(example.label));
  }
  return names;
}

struct Totals {
  int64_t usable = 0;
  int64_t label_sum = 0;
  std::string skipped;
};

inline Totals read_all(const std::filesystem::path& folder, Split split = Split::kTraining,
                       const DataRequest& request = {}) {
  const auto source = open_source(data_in(folder, request), split);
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
