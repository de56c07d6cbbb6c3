#include "results/ranks.h"

#include <algorithm>
#include <vector>

namespace cnnbench {

RankRecord mean_step_of(std::span<const RankRecord> ranks) {
  RankRecord mean{.steps = 1};
  for (const RankRecord& rank : ranks) {
    const double weight = 1.0 / std::max<int64_t>(rank.steps, 1) / ranks.size();
    mean.compute_seconds += weight * rank.compute_seconds;
    mean.input_seconds += weight * rank.input_seconds;
    mean.communication_seconds += weight * rank.communication_seconds;
  }
  return mean;
}

std::optional<Straggler> find_straggler(std::span<const RankRecord> ranks) {
  constexpr double kClearly = 1.15;
  if (ranks.size() < 2 || std::ranges::count(ranks, 0, &RankRecord::steps) > 0) return std::nullopt;
  const auto busy = [](const RankRecord& rank) { return (rank.compute_seconds + rank.input_seconds) / rank.steps; };
  std::vector<RankRecord> sorted(ranks.begin(), ranks.end());
  std::ranges::sort(sorted, {}, busy);
  const RankRecord &slowest = sorted.back(), &usual = sorted[(sorted.size() - 1) / 2];
  if (busy(slowest) <= kClearly * busy(usual)) return std::nullopt;
  const double more_input = slowest.input_seconds / slowest.steps - usual.input_seconds / usual.steps;
  return Straggler{static_cast<int>(std::ranges::max_element(ranks, {}, busy) - ranks.begin()),
                   busy(slowest) / busy(usual), 2 * more_input > busy(slowest) - busy(usual)};
}

}  // namespace cnnbench
