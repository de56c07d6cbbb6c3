#pragma once

// A Schedule gives the learning rate of each step, either from the flags or from the model's default schedule.

#include <cstdint>
#include <optional>
#include <vector>

#include "models/model.h"

namespace cnnbench {

// A rate from the flags replaces the model's own schedule.
struct RateOptions {
  struct Change {
    int64_t epoch;
    double rate;
  };

  // A curve starts at `initial`, or at the model's highest rate if that is unset. It reaches `minimum` at the last
  // step.
  enum class Curve { kNone, kCosine, kQuadratic };

  std::optional<double> initial;
  Curve curve = Curve::kNone;
  std::vector<Change> changes;  // Sorted by epoch.
  double epochs_per_decay = 0;  // With decay_factor and minimum, this defines a staircase decay.
  double decay_factor = 0;
  double minimum = 0;
  double warmup_epochs = 0;

  double resnet_base = 0.128;  // The rate per 256 images of the global batch, in DefaultSchedule::kResNet.

  // The backbone is all layers but the last. Its rate is 0 for the first epochs, and then this share of the rate.
  double last_layer_epochs = 0;
  double backbone_factor = 1;
  double average_decay = 0;  // Of the parameters' moving average.
};

// What the schedule decides for one step.
struct Rates {
  double last_layer;
  double backbone = last_layer;
  double average_decay = 0;
};

struct Schedule {
  RateOptions options;
  DefaultSchedule fallback;
  int64_t epoch_size;
  int64_t global_batch;
  int64_t last_step = 0;

  // `step` counts the updates made before this one.
  double rate_at(int64_t step) const;
  Rates rates_at(int64_t step) const;
};

}  // namespace cnnbench
