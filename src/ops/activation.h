#pragma once

// Activation functions. Each gives its value and its gradient for one float, on the host or on a GPU. Every switch over
// Activation lists all cases, so a new one does not compile until each back end has it.

#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "base/host_device.h"

namespace cnnbench {

enum class Activation { kNone, kRelu, kRelu6, kGelu, kSilu, kHardSwish, kSigmoid, kHardSigmoid };

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The tensor of the forward pass that gradient() takes beside dy, and that must therefore be kept.
enum class GradientNeeds { kInput, kOutput };

// The identity, ReLU or ReLU6. A NaN passes through, so that a run that has diverged shows it in its loss.
struct Clamp {
  HOST_DEVICE float operator()(float x) const { return x < low ? low : x > high ? high : x; }
  // The input serves as well as the output y.
  HOST_DEVICE float gradient(float dy, float y) const { return y <= low || y >= high ? 0 : dy; }

  float low = -kInfinity;
  float high = kInfinity;
};

// On a GPU, an exact division is a subroutine with branches. The quick forms lose only a few last bits.
#ifdef __CUDA_ARCH__
__device__ inline float quick_exp(float x) { return __expf(x); }
__device__ inline float quick_quotient(float a, float b) { return __fdividef(a, b); }
#else
inline float quick_exp(float x) { return expf(x); }
inline float quick_quotient(float a, float b) { return a / b; }
#endif

// Any other activation. One type serves them all, so that a fused kernel is compiled only twice.
struct Curved {
  struct Point {
    float value;
    float slope;
  };

  static HOST_DEVICE Point normal_distribution(float x) {
    return {0.5F * erfcf(-0.70710678F * x), 0.39894228F * quick_exp(-0.5F * x * x)};
  }
  static HOST_DEVICE Point sigmoid(float x) {
    const float value = quick_quotient(1, 1 + quick_exp(-x));
    return {value, value * (1 - value)};
  }
  static HOST_DEVICE Point hard_sigmoid(float x) {
    return {Clamp{0, 1}(quick_quotient(x, 6) + 0.5F), Clamp{-3, 3}.gradient(1.0F / 6, x)};
  }
  static HOST_DEVICE Point times(float x, Point gate) { return {x * gate.value, gate.value + x * gate.slope}; }

  HOST_DEVICE Point at(float x) const {
    switch (activation) {
      case Activation::kGelu:
        return times(x, normal_distribution(x));
      case Activation::kSilu:
        return times(x, sigmoid(x));
      case Activation::kHardSwish:
        return times(x, hard_sigmoid(x));
      case Activation::kSigmoid:
        return sigmoid(x);
      case Activation::kHardSigmoid:
        return hard_sigmoid(x);
      case Activation::kNone:
      case Activation::kRelu:
      case Activation::kRelu6:
        break;
    }
    return {NAN, NAN};
  }
  HOST_DEVICE float operator()(float x) const { return at(x).value; }
  HOST_DEVICE float gradient(float dy, float x) const { return dy * at(x).slope; }

  Activation activation;
};

inline std::string_view format_as(Activation activation) {
  switch (activation) {
    case Activation::kRelu:
      return "Relu";
    case Activation::kRelu6:
      return "Relu6";
    case Activation::kGelu:
      return "Gelu";
    case Activation::kSilu:
      return "Silu";
    case Activation::kHardSwish:
      return "HardSwish";
    case Activation::kSigmoid:
      return "Sigmoid";
    case Activation::kHardSigmoid:
      return "HardSigmoid";
    case Activation::kNone:
      break;
  }
  return "Identity";
}

inline bool is_clamp(Activation activation) {
  return activation == Activation::kNone || activation == Activation::kRelu || activation == Activation::kRelu6;
}

inline GradientNeeds needs_of(Activation activation) {
  return is_clamp(activation) ? GradientNeeds::kOutput : GradientNeeds::kInput;
}

inline Clamp clamp_of(Activation activation) {
  if (!is_clamp(activation)) throw std::logic_error("this op takes only a clamp as its activation");
  return {activation == Activation::kNone ? -kInfinity : 0, activation == Activation::kRelu6 ? 6 : kInfinity};
}

// Calls visit(function) with a Clamp or a Curved.
template <class Visit>
auto with_function(Activation activation, Visit visit) {
  return is_clamp(activation) ? visit(clamp_of(activation)) : visit(Curved{activation});
}

}  // namespace cnnbench
