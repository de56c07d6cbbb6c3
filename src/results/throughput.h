#pragma once

// Computes the three figures of a step line over all timed steps so far, with the formulas of tf_cnn_benchmarks.

#include <cstdint>
#include <optional>
#include <vector>

namespace cnnbench {

class Throughput {
 public:
  // `newest_weight` makes the mean time an exponentially weighted one.
  Throughput(int64_t batch, std::optional<double> newest_weight)
      : batch_(batch), keep_(1 - newest_weight.value_or(0)) {}

  void add_step(double seconds);

  // Divides the batch by the mean time. This is not the mean of the steps' rates.
  double images_per_sec() const { return batch_ * weights_ / weighted_seconds_; }
  // Returns the population standard deviation of the steps' rates, divided by the square root of their number.
  double uncertainty() const;
  // Returns 1.4826 times the median absolute deviation of the steps' rates. A long run uses a sample of them.
  double jitter() const;

 private:
  int64_t batch_;
  double keep_;
  double weighted_seconds_ = 0;
  double weights_ = 0;
  double mean_rate_ = 0;
  double squared_deviations_ = 0;
  int64_t steps_ = 0;
  int64_t stride_ = 1;                // Each of the sorted rates represents this many steps.
  std::vector<double> sorted_rates_;  // Kept sorted, so that a step line stays cheap in a long run.
};

}  // namespace cnnbench
