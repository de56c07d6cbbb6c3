#include "results/latency.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "results/statistics.h"

namespace cnnbench {

Latency latency_of(std::span<const StepRecord> steps) {
  const std::vector<double> seconds = vector_of(steps, &StepRecord::seconds);
  return {.median_seconds = quantile(seconds, 0.5),
          .p99_seconds = quantile(seconds, 0.99),
          .p90_seconds = quantile(seconds, 0.9)};
}

std::optional<double> Percentile::seconds_in(const RunRecord& run) const {
  if (!run.latency || std::ssize(run.steps) < least_steps()) return std::nullopt;
  const Latency latency = percent == 90 && !run.latency->p90_seconds ? latency_of(run.steps) : *run.latency;
  const double seconds = percent == 50   ? latency.median_seconds
                         : percent == 99 ? latency.p99_seconds
                                         : latency.p90_seconds.value_or(0);
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

// The number of steps below a percentile is binomial, so this goes two of its deviations along the sorted steps.
double Percentile::uncertainty_in(const RunRecord& run, bool upwards) const {
  const std::vector<double> seconds = vector_of(run.steps, &StepRecord::seconds);
  const double share = percent / 100.0, reach = 2 * std::sqrt(share * (1 - share) / seconds.size());
  const auto at = [&](double place) { return quantile(seconds, std::clamp(place, 0.0, 1.0)); };
  return upwards ? at(share + reach) / at(share) : at(share) / at(share - reach);
}

}  // namespace cnnbench
