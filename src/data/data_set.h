#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/source.h"

namespace cnnbench {

enum class DataFormat { kRecords, kClassFolders, kCifar, kFlowers };

struct Problem {
  bool stops_a_run;
  std::string text;
};

struct DataSet {
  std::filesystem::path folder;
  DataFormat format = DataFormat::kRecords;
  std::vector<std::string> class_names;  // In the order of their stored labels. Empty where the data does not say.
  int64_t first_label = 0;               // The stored label of the first of them.
  std::filesystem::path validation_labels;

  // The caller's to set.
  Labels labels;
  double validation_split = 0;  // The share of each training class folder that is held out.
  uint64_t seed = 0;            // Chooses which pictures those are.
  bool cache = false;
  bool repeat_first = false;  // In training only.
  // If set, warn and refuse only add to this, and a split opens with whatever is sound.
  std::vector<Problem>* problems = nullptr;

  // Whether the model gets one output for each of `class_names`. Others have as many as in tf_cnn_benchmarks.
  bool has_own_classes() const { return format != DataFormat::kCifar && !class_names.empty(); }
  // What a model needs, with `offset` added to the stored labels. By default the first class is 0.
  Labels own_labels(std::optional<int64_t> offset = std::nullopt) const;
  // For training.
  void require_two_classes() const;

  // A notice, and a UserError.
  void warn(std::string text) const;
  void refuse(std::string text) const;
};

// Recognises what `folder` holds, without reading the examples.
DataSet find_data_set(const std::filesystem::path& folder, const std::filesystem::path& validation_labels = {});

// Whether the set has examples that are meant for this split alone.
bool has_split(const DataSet& data, Split split);

// For a run, it reads the split's first example too, so that a wrong format shows at once.
std::unique_ptr<Source> open_source(const DataSet& data, Split split);

}  // namespace cnnbench
