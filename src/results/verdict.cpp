#include "results/verdict.h"

#include <cmath>

#include <fmt/ranges.h>

#include "base/lists.h"
#include "results/statistics.h"

namespace cnnbench {
namespace {

#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
constexpr bool kIsDebugBuild = false;
#else
constexpr bool kIsDebugBuild = true;
#endif

std::vector<double> seconds_of(std::span<const StepRecord> steps) { return vector_of(steps, &StepRecord::seconds); }

// Returns the rate of the last third of the steps divided by that of the first, if they differ by more than their
// scatter.
std::optional<double> drift_of(std::span<const StepRecord> steps) {
  const size_t third = steps.size() / 3;
  if (third < 5) return std::nullopt;
  const std::vector<double> early = seconds_of(steps.first(third)), late = seconds_of(steps.last(third));
  const bool are_apart = quantile(late, 0.2) > quantile(early, 0.8) || quantile(early, 0.2) > quantile(late, 0.8);
  const double ratio = quantile(early, 0.5) / quantile(late, 0.5);
  return are_apart && std::abs(ratio - 1) > 0.1 ? std::optional(ratio) : std::nullopt;
}

}  // namespace

StepRecord sum_of(std::span<const StepRecord> steps) {
  StepRecord total{.step = std::ssize(steps)};
  for (const StepRecord& step : steps) total.add_times(step);
  return total;
}

StepRecord with_mean_waits(StepRecord total, std::span<const RankRecord> ranks) {
  if (ranks.size() < 2 || total.step == 0) return total;
  const RankRecord mean = mean_step_of(ranks);
  const double steps = total.seconds / (mean.compute_seconds + mean.input_seconds + mean.communication_seconds);
  const double storage_share = total.input_wait_seconds > 0 ? total.storage_wait_seconds / total.input_wait_seconds : 0;
  total.input_wait_seconds = steps * mean.input_seconds;
  total.storage_wait_seconds = storage_share * total.input_wait_seconds;
  total.communication_seconds = steps * mean.communication_seconds;
  return total;
}

bool waited_for_storage(const StepRecord& total) { return 2 * total.storage_wait_seconds > total.input_wait_seconds; }

std::string input_advice(const StepRecord& total) {
  return waited_for_storage(total) ? "Try a local disk, --datasets_use_caching, or TFRecords in place of folders."
                                   : "Try more cores, or smaller pictures from 'cnnbench data convert --max_side'.";
}

std::string describe_verdict(const Efficiency& efficiency) {
  const std::optional<double>& fraction = efficiency.fraction_of_peak;
  return fmt::format("limited by {}{}", efficiency.bottleneck,
                     fraction ? fmt::format(", at {:.0f}% of the measured arithmetic peak", 100 * *fraction) : "");
}

std::string describe_shares(const Efficiency& efficiency) {
  std::vector<std::pair<std::string, double>> shares(efficiency.shares.begin(), efficiency.shares.end());
  std::ranges::sort(shares, std::greater(), &std::pair<std::string, double>::second);
  std::vector<std::string> parts;
  for (const auto& [name, share] : shares) {
    if (share >= 0.005) parts.push_back(fmt::format("{} {:.0f}%", name, 100 * share));
  }
  return fmt::format("The time went to {}.", fmt::join(parts, ", "));
}

std::string describe_counting(const Efficiency& efficiency) {
  return fmt::format(
      "Winograd's kernels have {:.0f}% of the counted operations. They skip up to three quarters of those, so a run "
      "can pass 100% of the peak.",
      100 * efficiency.winograd_share);
}

std::vector<std::string> find_disturbances(std::span<const StepRecord> steps, double seconds, const CoreUsage& before,
                                           const CoreUsage& after, double own_share) {
  std::vector<std::string> warnings;
  if (kIsDebugBuild) warnings.emplace_back("this is a debug build, so its speed means nothing.");
  if (seconds < 1) return warnings;  // The system counts in hundredths of a second.

  const double capacity = after.seconds - before.seconds;
  const double others = after.busy_seconds - before.busy_seconds - own_share * (after.own_seconds - before.own_seconds);
  const double stolen = after.stolen_seconds - before.stolen_seconds;
  if (capacity > 0 && others > 0.1 * capacity)
    warnings.push_back(fmt::format("other processes took {:.0f}% of this run's cores.", 100 * others / capacity));
  if (stolen > 0.05 * capacity)
    warnings.push_back(fmt::format("the hypervisor gave {:.0f}% of the cores' time to other virtual machines.",
                                   100 * stolen / capacity));
  if (const double throttled = after.throttled_seconds - before.throttled_seconds; throttled > 0.02 * seconds)
    warnings.push_back(fmt::format("a CPU quota throttled this run for {:.1f} s. Try fewer threads.", throttled));
  if (after.overheatings > before.overheatings) warnings.emplace_back("the CPU was throttled because it got too hot.");
  if (const std::optional<double> drift = drift_of(steps)) {
    warnings.push_back(fmt::format("the rate {} by {:.0f}% from the first third of the steps to the last. {}",
                                   *drift > 1 ? "rose" : "fell", 100 * std::abs(*drift - 1),
                                   *drift > 1 ? "Try more --num_warmup_batches." : "Look for heat or other load."));
  }
  return warnings;
}

}  // namespace cnnbench
