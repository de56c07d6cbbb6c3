#include "step/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cnnbench {
namespace {

// A period is at least one step, however small the data set.
double steps_in(const Schedule& schedule, double epochs) {
  return epochs > 0 ? std::max(std::floor(epochs * schedule.epoch_size / schedule.global_batch), 1.0) : 0;
}

double rate_from_flags(const Schedule& schedule, double initial, int64_t step) {
  const RateOptions& options = schedule.options;
  const double warmup = steps_in(schedule, options.warmup_epochs);
  if (step < warmup) return initial * step / warmup;
  if (options.curve != RateOptions::Curve::kNone) {
    const double done = std::min((step - warmup) / std::max(schedule.last_step - warmup, 1.0), 1.0);
    const double left = options.curve == RateOptions::Curve::kCosine ? (1 + std::cos(std::numbers::pi * done)) / 2
                                                                     : (1 - done) * (1 - done);
    return options.minimum + (initial - options.minimum) * left;
  }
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

double highest_rate(const Schedule& schedule) {
  if (schedule.fallback == DefaultSchedule::kResNet) return schedule.options.resnet_base * schedule.global_batch / 256;
  return schedule.fallback == DefaultSchedule::kConstant ? 0.005 : 0.1;
}

// Goyal et al. 2017, "Accurate, Large Minibatch SGD".
double resnet_rate(const Schedule& schedule, int64_t step) {
  double rate = highest_rate(schedule);
  if (const double warmup = steps_in(schedule, 5); step < warmup) return rate * step / warmup;
  for (const int epoch : {30, 60, 80, 90}) {
    if (step > steps_in(schedule, epoch)) rate *= 0.1;
  }
  return rate;
}

// For these schedules, tf_cnn_benchmarks rounds an epoch down to a whole number of steps.
double cifar_rate(const Schedule& schedule, int64_t step, std::initializer_list<RateOptions::Change> changes) {
  double rate = highest_rate(schedule);
  for (const RateOptions::Change& change : changes) {
    if (step > change.epoch * steps_in(schedule, 1)) rate = change.rate;
  }
  return rate;
}

}  // namespace

// The average starts with a smaller decay, as in TensorFlow, so that it soon forgets the weights that it started from.
Rates Schedule::rates_at(int64_t step) const {
  const double rate = rate_at(step);
  return {.last_layer = rate,
          .backbone = step < steps_in(*this, options.last_layer_epochs) ? 0 : options.backbone_factor * rate,
          .average_decay = std::min(options.average_decay, step / (step + 9.0))};
}

double Schedule::rate_at(int64_t step) const {
  if (options.initial || options.curve != RateOptions::Curve::kNone) {
    return rate_from_flags(*this, options.initial.value_or(highest_rate(*this)), step);
  }
  switch (fallback) {
    case DefaultSchedule::kResNet:
      return resnet_rate(*this, step);
    case DefaultSchedule::kCifarResNet:
      return cifar_rate(*this, step, {{82, 0.01}, {123, 0.001}, {300, 0.0002}});
    case DefaultSchedule::kDenseNet:
      return cifar_rate(*this, step, {{150, 0.01}, {225, 0.001}, {300, 0.0001}});
    case DefaultSchedule::kCifarAlexNet:
      return highest_rate(*this) * std::pow(0.1, std::floor(step / steps_in(*this, 100)));
    case DefaultSchedule::kConstant:
      break;
  }
  return highest_rate(*this);
}

}  // namespace cnnbench
