#include "results/throughput.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "results/statistics.h"
#include "results/step_history.h"

namespace cnnbench {
namespace {

// Returns the distance from `centre` to its k-th nearest value, counting from 0. The k + 1 nearest values are adjacent
// in the sorted list.
double kth_distance(const std::vector<double>& sorted, double centre, size_t k) {
  const auto lies_left = [&](size_t first) { return centre - sorted[first] > sorted[first + k + 1] - centre; };
  const auto firsts = std::views::iota(size_t{0}, sorted.size() - k - 1);
  const size_t first = std::ranges::partition_point(firsts, lies_left) - firsts.begin();
  return std::max(std::abs(sorted[first] - centre), std::abs(sorted[first + k] - centre));
}

}  // namespace

void Throughput::add_step(double seconds) {
  weighted_seconds_ = keep_ * weighted_seconds_ + seconds;
  weights_ = keep_ * weights_ + 1;

  const double rate = batch_ / seconds;
  if (std::ssize(sorted_rates_) == StepHistory::kMostSteps) {
    keep_every_second(sorted_rates_);
    stride_ *= 2;
  }
  if (steps_++ % stride_ == 0) sorted_rates_.insert(std::ranges::upper_bound(sorted_rates_, rate), rate);
  const double from_old_mean = rate - mean_rate_;  // Welford's method.
  mean_rate_ += from_old_mean / steps_;
  squared_deviations_ += from_old_mean * (rate - mean_rate_);
}

double Throughput::uncertainty() const { return std::sqrt(squared_deviations_) / steps_; }

double Throughput::jitter() const {
  const size_t low = (sorted_rates_.size() - 1) / 2;
  const size_t high = sorted_rates_.size() / 2;
  const double median = (sorted_rates_[low] + sorted_rates_[high]) / 2;
  return 1.4826 * (kth_distance(sorted_rates_, median, low) + kth_distance(sorted_rates_, median, high)) / 2;
}

}  // namespace cnnbench
