#pragma once

// The percentiles of an inference run's step times, and when there are enough steps to use them.

#include <array>
#include <span>
#include <string_view>

#include "results/record.h"

namespace cnnbench {

Latency latency_of(std::span<const StepRecord> steps);

struct Percentile {
  int percent;
  std::string_view name;
  std::string_view key;  // In a record.

  // With this many steps, five are slower than the percentile. With fewer, one stray step would decide it.
  int64_t least_steps() const { return 500 / (100 - percent); }
  // Returns nothing if the run has no latency, or too few steps.
  std::optional<double> seconds_in(const RunRecord& run) const;
  // The factor by which it may be too high and too low through the choice of steps alone. It is at least 1.
  double uncertainty_in(const RunRecord& run, bool upwards) const;
};

inline constexpr std::array kPercentiles{Percentile{50, "median", "median_seconds"},
                                         Percentile{90, "90th percentile", "p90_seconds"},
                                         Percentile{99, "99th percentile", "p99_seconds"}};

}  // namespace cnnbench
