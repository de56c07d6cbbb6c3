#pragma once

// The ops that follow the backward pass: the sum over replicas, the optimiser and loss scaling.

#include "ops/activation.h"
#include "ops/value.h"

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
  // A value that the optimiser keeps for each weight.
  struct Slot {
    std::string_view name;
    float start = 0;
  };
  static constexpr double kTrustCoefficient = 0.001;

  Rule rule = Rule::kSgd;
  float momentum = 0.9F;
  bool nesterov = true;
  float decay = 0;
  float epsilon = 0;
  float weight_decay = 0;
  float clip = kInfinity;
  float decoupled_decay = 0;  // AdamW's decay: each kernel's weights also shrink by r times this share.

  std::vector<Slot> slots() const;

  // Returns the amount to subtract from a weight, and updates its two slots. T is float on a GPU, or Expr.
  template <class T>
  HOST_DEVICE T step(T rate, T g, T& m, T& v) const {
    using std::sqrt;
    switch (rule) {
      case Rule::kMomentum:
        m = momentum * m + g;
        return rate * (nesterov ? g + momentum * m : m);
      case Rule::kRmsProp:
        v = decay * v + (1 - decay) * g * g;
        return m = momentum * m + rate * g / sqrt(v + epsilon);
      case Rule::kAdam:
        m = momentum * m + (1 - momentum) * g;
        v = decay * v + (1 - decay) * g * g;
        return rate * m / (sqrt(v) + epsilon);
      case Rule::kLars:
        return m = momentum * m + rate * g;
      case Rule::kSgd:
        break;
    }
    return rate * g;
  }
  // Adam's correction of the rate for averages that started at zero.
  HOST_DEVICE double bias_correction(int64_t updates_before) const {
    const double t = updates_before + 1;
    return std::sqrt(1 - std::pow(double{decay}, t)) / (1 - std::pow(double{momentum}, t));
  }
  // LARS's factor for one tensor, from the sums of the squares of its weights and gradients (You et al. 2017).
  HOST_DEVICE double trust(double weight_squares, double gradient_squares) const {
    if (weight_squares == 0 || gradient_squares == 0) return 1;
    return kTrustCoefficient * std::sqrt(weight_squares) /
           (std::sqrt(gradient_squares) + weight_decay * std::sqrt(weight_squares));
  }
};

// One tensor within the flat arenas, counted in elements.
struct Segment {
  int64_t offset;
  int64_t size;
  bool decayed;
  bool is_kernel = false;  // It has more than one axis. Only LARS and AdamW read this.
  int32_t rate = 0;        // Which element of kRate is its learning rate.
};

// Adds x up over the replicas of a job. It works in place, so y must be stored where x is.
struct AllReduce {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  std::string_view label() const { return "AllReduce"; }
  Types infer(const InputTypes& in) const;
};

// One pass over the flat arenas, which also divides the gradients by the loss scale. kSlots has a row for each of the
// optimiser's slots. kL2Loss is weight_decay / 2 times the sum of the decayed weights' squares, before the update.
// If there is a kFinite and it is 0, only kL2Loss is written. So the other outputs must be stored where their inputs
// are.
struct ApplyGradients {
  static constexpr In kWeights{0}, kGradients{1}, kSlots{2}, kRate{3}, kUpdates{4}, kLossScale{5}, kFinite{6};
  static constexpr Out kNewWeights{0}, kNewSlots{1}, kNewUpdates{2}, kL2Loss{3};

  Optimizer optimizer;
  std::vector<Segment> segments;  // They are in order of offset. What lies between them is left alone.

  std::string_view label() const;
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// The new average is decay * average + (1 - decay) * values.
struct MovingAverage {
  static constexpr In kAverage{0}, kValues{1}, kDecay{2};
  static constexpr Out kNewAverage{0};

  std::string_view label() const { return "ExponentialMovingAverage"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// Gives 1 if no element is infinite or NaN, and else 0.
struct AllFinite {
  static constexpr In kX{0};
  static constexpr Out kFinite{0};

  std::string_view label() const { return "IsFinite"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// Halves the scale after an overflow, and doubles it on the step after `interval` good ones in a row.
struct UpdateLossScale {
  static constexpr In kScale{0}, kGoodSteps{1}, kFinite{2};
  static constexpr Out kNewScale{0}, kNewGoodSteps{1};

  int64_t interval;

  std::string_view label() const { return "UpdateLossScale"; }
  Types infer(const InputTypes& in) const;
};

}  // namespace cnnbench
