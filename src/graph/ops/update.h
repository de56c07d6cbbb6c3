#pragma once

#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include "base/host_device.h"
#include "graph/value.h"

namespace cnnbench {

// g is a weight's gradient plus weight_decay times the weight, clipped. r is the rate, and t counts updates from 1.
struct Optimizer {
  enum class Rule {
    kSgd,       // w -= r g
    kMomentum,  // a = momentum a + g;  w -= r (g + momentum a), or without Nesterov's step w -= r a
    kRmsProp,   // v = decay v + (1 - decay) g^2;  m = momentum m + r g / sqrt(v + epsilon);  w -= m
    kAdam,      // m = momentum m + (1 - momentum) g;  v as above;
                // w -= r sqrt(1 - decay^t) / (1 - momentum^t) m / (sqrt(v) + epsilon)
    kLars,      // a = momentum a + r trust g;  w -= a
  };
  // A value that it keeps for each weight.
  struct Slot {
    std::string_view name;
    float start = 0;
  };

  Rule rule = Rule::kSgd;
  float momentum = 0.9F;
  bool nesterov = true;
  float decay = 0;
  float epsilon = 0;
  float weight_decay = 0;
  float clip = std::numeric_limits<float>::infinity();

  std::vector<Slot> slots() const;
  // Adam's correction of the rate for averages that started at zero.
  HOST_DEVICE double start_up_factor(int64_t updates_before) const {
    const double t = updates_before + 1;
    return std::sqrt(1 - std::pow(double{decay}, t)) / (1 - std::pow(double{momentum}, t));
  }
  // LARS's factor for one tensor, from the sums of the squares of its weights and gradients (You et al. 2017).
  HOST_DEVICE double trust(double weight_squares, double gradient_squares) const {
    constexpr double kCoefficient = 0.001;
    if (weight_squares == 0 || gradient_squares == 0) return 1;
    return kCoefficient * std::sqrt(weight_squares) /
           (std::sqrt(gradient_squares) + weight_decay * std::sqrt(weight_squares));
  }
};

// One tensor within the flat arenas, in elements.
struct Segment {
  int64_t offset;
  int64_t size;
  bool decayed;
  bool has_trust = false;  // Under LARS.
};

// weights, gradients, slots, rate, updates, loss scale[, finite] -> weights, slots, updates, l2 loss
// One pass over the flat arenas, which also divides the gradients by the loss scale. `slots` has a row for each of the
// optimiser's slots. The l2 loss is weight_decay / 2 times the sum of the decayed weights' squares, before the update.
// If `finite` is 0 it is the only result, so the other outputs must be stored where their inputs are.
struct ApplyGradients {
  enum Input { kWeights, kGradients, kSlots, kRate, kUpdates, kLossScale, kFinite };
  enum Output { kNewWeights, kNewSlots, kNewUpdates, kL2Loss };

  Optimizer optimizer;
  std::vector<Segment> segments;  // In order of offset. What lies between them is left alone.

  std::string_view type() const;
  Types infer(const Types& inputs) const;
};

// x -> 1 if no element is infinite or NaN, else 0
struct AllFinite {
  std::string_view type() const { return "IsFinite"; }
  Types infer(const Types& inputs) const;
};

// loss scale, good steps, finite -> loss scale, good steps
// Halves the scale after an overflow, and doubles it on the step after `interval` good ones in a row.
struct UpdateLossScale {
  int64_t interval;

  std::string_view type() const { return "UpdateLossScale"; }
  Types infer(const Types& inputs) const;
};

}  // namespace cnnbench
