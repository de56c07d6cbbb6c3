#pragma once

// Describes a data set that was found, and how a run wants it read.

#include <memory>

#include "data/base/layouts.h"
#include "data/base/request.h"

namespace cnnbench {

enum class DataFormat { kRecords, kWebDataset, kParquet, kPictureFiles, kCifar10, kCifar100, kFlowers };

struct Problem {
  bool stops_a_run;
  std::string text;
};

// The names under which a container holds the picture and its class.
struct Fields {
  std::string picture;
  std::string label;
};

struct DataSet {
  DataRequest request;
  std::filesystem::path folder;  // It may lie within the one that the user gave.
  DataFormat format = DataFormat::kRecords;
  // Ordered by label. Empty if the data does not name its classes. Where examples name their class, the caller may
  // replace this list with a model's.
  std::vector<std::string> class_names;
  int64_t first_label = 0;  // The stored label of the first class.

  // For picture files.
  FolderLayout layout;
  std::shared_ptr<const MatchedLabels> training_table;
  // For shards.
  ShardFiles shards;
  Fields fields;
  std::vector<std::string> stored_names;  // What the labels in a WebDataset or Parquet shard mean.

  // The caller sets the fields below.
  Labels labels;
  double validation_split = 0;  // The share of each class's training pictures that is held out.
  uint64_t seed = 0;            // Chooses which pictures those are.
  bool cache = false;
  bool repeat_first = false;  // Applies to training only.
  // If set, warn() and refuse() only append to this list, and a split opens with its undamaged examples.
  std::vector<Problem>* problems = nullptr;

  // These say how the data was understood. Opening a split adds to them, and all copies of this set share them.
  std::shared_ptr<std::vector<std::string>> remarks = std::make_shared<std::vector<std::string>>();

  // True if the model gets one output for each of `class_names`. Otherwise it has as many as in tf_cnn_benchmarks.
  bool has_own_classes() const { return format != DataFormat::kCifar10 && !class_names.empty(); }
  bool matches_classes_by_name() const { return format == DataFormat::kPictureFiles || !stored_names.empty(); }
  // True if the data has no splits, so that all of it serves as either.
  bool is_bare() const { return layout.is_bare() || shards.is_bare; }
  // Returns the labels for a model, with `offset` added to the stored labels. By default the first class is 0.
  Labels own_labels(std::optional<int64_t> offset = std::nullopt) const;

  void remark(std::string text) const;
  // warn() prints a notice, and refuse() throws a UserError.
  void warn(std::string text) const;
  void refuse(std::string text) const;
};

std::string_view name_of(DataFormat format);

}  // namespace cnnbench
