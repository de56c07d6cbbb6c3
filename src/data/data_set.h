#pragma once

// Detects the format of a data folder and opens its splits.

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
  std::vector<std::string> class_names;  // Ordered by stored label. Empty if the data does not name its classes.
  int64_t first_label = 0;               // The stored label of the first class.
  std::filesystem::path validation_labels;

  // The caller sets the fields below.
  Labels labels;
  double validation_split = 0;  // The share of each training class folder that is held out.
  uint64_t seed = 0;            // Chooses which pictures those are.
  bool cache = false;
  bool repeat_first = false;  // Applies to training only.
  // If set, warn() and refuse() only append to this list, and a split opens with its undamaged examples.
  std::vector<Problem>* problems = nullptr;

  // True if the model gets one output for each of `class_names`. Otherwise it has as many as in tf_cnn_benchmarks.
  bool has_own_classes() const { return format != DataFormat::kCifar && !class_names.empty(); }
  // Returns the labels for a model, with `offset` added to the stored labels. By default the first class is 0.
  Labels own_labels(std::optional<int64_t> offset = std::nullopt) const;
  // Training needs at least two classes.
  void require_two_classes() const;

  // warn() prints a notice, and refuse() throws a UserError.
  void warn(std::string text) const;
  void refuse(std::string text) const;
};

// Recognises what `folder` holds, without reading the examples.
DataSet find_data_set(const std::filesystem::path& folder, const std::filesystem::path& validation_labels = {});

// Whether the set has examples that are meant for this split alone.
bool has_split(const DataSet& data, Split split);

// When it opens a split for a run, it also reads the first example, so that a wrong format is found at once.
std::unique_ptr<Source> open_source(const DataSet& data, Split split);

}  // namespace cnnbench
