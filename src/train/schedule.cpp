#include "train/schedule.h"

#include <algorithm>
#include <cmath>

namespace cnnbench {
namespace {

// A period is at least one step, however small the data set.
double steps_in(const Schedule& schedule, double epochs) {
  return epochs > 0 ? std::max(std::floor(epochs * schedule.epoch_size / schedule.global_batch), 1.0) : 0;
}

double rate_from_flags(const Schedule& schedule, double initial, int64_t step) {
  const RateOptions& options = schedule.options;
  if (const double warmup = steps_in(schedule, options.warmup_epochs); step < warmup) return initial * step / warmup;
  if (options.epochs_per_decay > 0) {
    const double decays = std::floor(step / steps_in(schedule, options.epochs_per_decay));
    return std::max(initial * std::pow(options.decay_factor, decays), options.minimum);
  }
  double rate = initial;
  for (const RateOptions::Change& change : options.changes) {
    if (step >= steps_in(schedule, change.epoch)) rate = change.rate;
  }
  return rate;
}

// Goyal et al. 2017, "Accurate, Large Minibatch SGD".
double resnet_rate(const Schedule& schedule, int64_t step) {
  double rate = schedule.options.resnet_base * schedule.global_batch / 256;
  if (const double warmup = steps_in(schedule, 5); step < warmup) return rate * step / warmup;
  for (const int epoch : {30, 60, 80, 90}) {
    if (step > steps_in(schedule, epoch)) rate *= 0.1;
  }
  return rate;
}

}  // namespace

double Schedule::rate_at(int64_t step) const {
  if (options.initial) return rate_from_flags(*this, *options.initial, step);
  return fallback == DefaultSchedule::kResNet ? resnet_rate(*this, step) : 0.005;
}

}  // namespace cnnbench
