#include "report/compare/latencies.h"

#include <algorithm>

#include "base/lists.h"

namespace cnnbench {
namespace {

// It is empty unless every run has the percentile.
std::vector<double> latency_of_each_run(const Setup& setup, const Percentile& percentile) {
  std::vector<double> all =
      vector_of(setup.runs, [&](const auto& run) { return percentile.seconds_in(run).value_or(0); });
  return std::ranges::count(all, 0) == 0 ? all : std::vector<double>();
}

}  // namespace

std::optional<double> typical_latency(const Setup& setup, const Percentile& percentile) {
  const std::vector<double> seconds = latency_of_each_run(setup, percentile);
  return seconds.empty() ? std::nullopt : std::optional(quantile(seconds, 0.5));
}

bool LatencyChange::fails_below(double limit) const {
  const std::vector<RunRecord>&a = pair->a->runs, &b = pair->b->runs;
  // Without three runs a side, only the spread of the steps shows some of the noise.
  const double doubt = std::min(a.size(), b.size()) >= 3
                           ? 1
                           : percentile.uncertainty_in(a[0], true) * percentile.uncertainty_in(b[0], false);
  return speed_up.is_loss_beyond_noise && speed_up.ratio * doubt < std::min(limit, 1.0);
}

std::vector<LatencyChange> latency_changes(std::span<const Pair> pairs) {
  std::vector<LatencyChange> changes;
  for (const Pair& pair : pairs) {
    for (const Percentile& percentile : kPercentiles) {
      const std::vector<double> a = latency_of_each_run(*pair.a, percentile),
                                b = latency_of_each_run(*pair.b, percentile);
      if (a.empty() || b.empty() || pair.a->runs[0].global_batch != pair.b->runs[0].global_batch) continue;
      const auto inverse = [](double seconds) { return 1 / seconds; };
      const Gain gain = pair.gain(vector_of(a, inverse), vector_of(b, inverse));
      changes.push_back({&pair, percentile, SpeedUp(gain, pairs.size() * kPercentiles.size())});
    }
  }
  return changes;
}

}  // namespace cnnbench
