#pragma once

// Formats what a model takes each picture for, as one line for each. docs/formats.md describes the files.

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cnnbench {

// Returns the softmax of one output. All logits must be finite.
double probability_of(std::span<const float> logits, size_t output);

struct Prediction {
  std::string path;
  std::optional<int32_t> label;
  std::span<const float> logits;
  std::string fault;  // If it is not empty, the picture could not be decoded and the logits mean nothing.
};

struct PredictionFormat {
  enum class Kind { kText, kCsv, kJsonLines };
  // An empty path means the terminal. Throws a UserError if the suffix names no format.
  static Kind kind_of(const std::filesystem::path& file);

  Kind kind;
  std::vector<std::string> class_names;  // An output with no name is shown by its number.
  int64_t top;                           // The number of classes in a line. The model must have as many.
  bool has_labels;

  // Both return whole lines. Only CSV has titles.
  std::string titles() const;
  std::string line(const Prediction& prediction) const;
};

}  // namespace cnnbench
