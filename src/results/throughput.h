#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace cnnbench {

// The three figures of a step line, over all timed steps so far, by tf_cnn_benchmarks' formulas.
class Throughput {
 public:
  // `newest_weight` makes the mean time an exponentially weighted one.
  Throughput(int64_t batch, std::optional<double> newest_weight)
      : batch_(batch), keep_(1 - newest_weight.value_or(0)) {}

  void add_step(double seconds);

  // The batch over the mean time, which is not the mean of the steps' rates.
  double images_per_sec() const { return batch_ * weights_ / weighted_seconds_; }
  // The population deviation of the steps' rates, over the root of their number.
  double uncertainty() const;
  // 1.4826 times the median distance of the steps' rates from their median. In a long run it is from a sample of them.
  double jitter() const;

 private:
  int64_t batch_;
  double keep_;
  double weighted_seconds_ = 0;
  double weights_ = 0;
  double mean_rate_ = 0;
  double squared_deviations_ = 0;
  int64_t steps_ = 0;
  int64_t stride_ = 1;                // Each of the sorted rates stands for so many steps.
  std::vector<double> sorted_rates_;  // So that a step line costs no more late in a long run.
};

}  // namespace cnnbench
