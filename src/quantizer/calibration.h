#pragma once

// Finds the range of a network's activations on some pictures, and chooses the levels that stand for them in int8.

#include <set>

#include "quantizer/inference.h"

namespace cnnbench {

// See ops/quantized.h.
struct LevelValues {
  std::vector<float> scales;
  std::vector<float> zeros;
};

// What one tensor held on all the pictures.
class TensorStatistics {
 public:
  void add_picture(std::span<const float> values, int64_t channels);

  double mean_of(int64_t channel) const { return sums_[channel] / rows_; }
  bool is_finite() const;
  LevelValues levels(bool per_channel) const;

 private:
  std::vector<double> sums_;
  int64_t rows_ = 0;
  std::vector<float> least_in_channel_, most_in_channel_;
  std::vector<double> least_in_picture_, most_in_picture_;
};
using Calibration = std::map<Value, TensorStatistics>;

// Throws a UserError if a watched value is not finite. The pictures must fill whole batches.
Calibration calibrate(Network network, const std::set<Value>& watched, std::span<const float> pictures,
                      Backend& backend);

}  // namespace cnnbench
