#pragma once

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

  // From the first rate, or else the model's highest, down to the minimum at the last step.
  enum class Curve { kNone, kCosine, kQuadratic };

  std::optional<double> initial;
  Curve curve = Curve::kNone;
  std::vector<Change> changes;  // In order of epoch.
  double epochs_per_decay = 0;  // With a factor and a minimum: a staircase.
  double decay_factor = 0;
  double minimum = 0;
  double warmup_epochs = 0;

  double resnet_base = 0.128;  // For each 256 images, in DefaultSchedule::kResNet.
};

struct Schedule {
  RateOptions options;
  DefaultSchedule fallback;
  int64_t epoch_size;
  int64_t global_batch;
  int64_t last_step = 0;

  // `step` counts the updates made before this one.
  double rate_at(int64_t step) const;
};

}  // namespace cnnbench
