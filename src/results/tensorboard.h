#pragma once

// Writes event files for TensorBoard.

#include <filesystem>
#include <limits>
#include <map>
#include <span>
#include <string>

#include "base/file.h"

namespace cnnbench {

// Each bucket reaches 10% further from zero than the one before, as in TensorFlow.
struct Histogram {
  void add(double value);  // Skips values that are not finite.

  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  double sum = 0;
  double squares = 0;
  std::map<int, int64_t> counts;
};

// A new TensorBoard event file. Each event is in the file when its call returns.
class EventFile {
 public:
  explicit EventFile(const std::filesystem::path& folder);

  void scalar(const std::string& tag, int64_t step, double value);
  void histogram(const std::string& tag, int64_t step, const Histogram& histogram);
  // Writes a square RGB picture, scaled to use the full range of a byte.
  void image(const std::string& tag, int64_t step, int side, std::span<const float> rgb);

 private:
  AppendFile file_;
};

}  // namespace cnnbench
