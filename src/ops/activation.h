#pragma once

// Activation functions. Each is a struct that gives its value and its gradient for one float, on the host or on a GPU.
// Every switch over Activation lists all cases, so a new one does not compile until each back end has it.

#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "base/host_device.h"

namespace cnnbench {

enum class Activation { kNone, kRelu, kRelu6, kGelu };

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The tensor of the forward pass that gradient() takes beside dy, and that must therefore be kept.
enum class GradientNeeds { kInput, kOutput };

// The identity, ReLU or ReLU6. A NaN passes through, so that a run that has diverged shows it in its loss.
struct Clamp {
  static constexpr GradientNeeds kNeeds = GradientNeeds::kOutput;

  HOST_DEVICE float operator()(float x) const { return x < low ? low : x > high ? high : x; }
  HOST_DEVICE float gradient(float dy, float y) const { return y <= low || y >= high ? 0 : dy; }

  float low = -kInfinity;
  float high = kInfinity;
};

// x times the standard normal distribution function of x (Hendrycks and Gimpel 2016).
struct Gelu {
  static constexpr GradientNeeds kNeeds = GradientNeeds::kInput;

  static HOST_DEVICE float distribution(float x) { return 0.5F * erfcf(-0.70710678F * x); }
  HOST_DEVICE float operator()(float x) const { return x * distribution(x); }
  HOST_DEVICE float gradient(float dy, float x) const {
    return dy * (distribution(x) + 0.39894228F * x * expf(-0.5F * x * x));
  }
};

// Calls visit(function, label).
template <class Visit>
auto with_function(Activation activation, Visit visit) {
  switch (activation) {
    case Activation::kNone:
      return visit(Clamp{}, "Identity");
    case Activation::kRelu:
      return visit(Clamp{.low = 0}, "Relu");
    case Activation::kRelu6:
      return visit(Clamp{0, 6}, "Relu6");
    case Activation::kGelu:
      return visit(Gelu{}, "Gelu");
  }
  throw std::logic_error("unknown activation");
}

inline std::string_view format_as(Activation activation) {
  return with_function(activation, [](auto, std::string_view label) { return label; });
}

inline GradientNeeds needs_of(Activation activation) {
  return with_function(activation, [](auto function, auto) { return function.kNeeds; });
}

// Only clamps can be fused into other ops. Any other activation stays an op of its own.
inline std::optional<Clamp> as_clamp(Activation activation) {
  return with_function(activation, []<class F>(F function, auto) -> std::optional<Clamp> {
    if constexpr (std::is_same_v<F, Clamp>) return function;
    return std::nullopt;
  });
}

// Returns the activation of a fused op.
inline Clamp clamp_of(Activation activation) {
  if (const std::optional<Clamp> clamp = as_clamp(activation)) return *clamp;
  throw std::logic_error("this activation cannot be fused");
}

}  // namespace cnnbench
