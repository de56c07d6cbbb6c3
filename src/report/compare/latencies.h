#pragma once

// Compares the percentiles of two set-ups' latencies. As for rates, each run is one observation.

#include "report/compare/pairs.h"
#include "results/latency.h"

namespace cnnbench {

// Returns the median over the runs, or nothing if any run has too few steps for this percentile.
std::optional<double> typical_latency(const Setup& setup, const Percentile& percentile);

struct LatencyChange {
  const Pair* pair;
  Percentile percentile;
  SpeedUp speed_up;  // A's latency over B's, so that higher is better.

  // A tail moves more than a rate does, so only a loss that noise cannot explain fails.
  bool fails_below(double limit) const;
};

// Covers each percentile that both sides have enough steps for. Steps of different batch sizes are not compared.
std::vector<LatencyChange> latency_changes(std::span<const Pair> pairs);

}  // namespace cnnbench
