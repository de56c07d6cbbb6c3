#pragma once

// The ops of int8 inference. An activation is an unsigned byte that stands for (byte - zero) * scale. A weight is a
// signed byte that stands for byte * scale, with a scale for each output channel.

#include <span>

#include "ops/convolution.h"

namespace cnnbench {

// Names the two inputs that give bytes their meaning: scales in fp32, and zeros as bytes. Both have one element, or one
// for each channel.
struct Levels {
  constexpr explicit Levels(size_t first) : scales{first}, zeros{first + 1} {}

  In scales;
  In zeros;
};

// Rounds fp32 to the nearest level. With kGate, it first does the work of a ScaleChannels.
struct Quantize {
  static constexpr In kX{0}, kGate{3};
  static constexpr Levels kLevels{1};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  std::string_view label() const { return "QuantizeV2"; }
  Types infer(const InputTypes& in) const;
};

struct Dequantize {
  static constexpr In kX{0};
  static constexpr Levels kLevels{1};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  std::string_view label() const { return "Dequantize"; }
  Types infer(const InputTypes& in) const;
};

// The result has the levels of x.
struct QuantizedMaxPool {
  static constexpr In kX{0};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  Window window;

  std::string_view label() const { return "MaxPool"; }
  Types infer(const InputTypes& in) const;
};

// Its sums are exact integers. In fp32, they then go through the steps that the fields after `is_narrow` switch on, in
// that order. Each step adds its inputs to the op's. Only a depthwise convolution takes levels for each channel of x.
struct QuantizedConvolution {
  static constexpr In kX{0}, kFilter{3}, kFilterScales{4}, kBias{5};
  static constexpr Levels kLevels{1};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;
  static constexpr int64_t kMostFanIn = 1 << 16;  // With more, a sum might not fit in 32 bits.

  enum Residual { kNone = 0, kFloats = 1, kBytes = 3 };  // Each is the number of its inputs.

  ConvolutionShape shape;
  bool is_narrow = false;  // A promise that none of the filter's narrow_loads() is above kMostNarrowLoad.
  bool bias = false;
  bool rounds_sum = false;  // As a Quantize and a Dequantize would.
  Residual residual = kNone;
  Activation activation = Activation::kNone;
  bool quantizes = false;  // If false, y is in fp32.

  Levels sum_levels() const { return Levels(kBias.index + bias); }
  In residual_input() const { return {kBias.index + bias + 2 * rounds_sum}; }
  Levels residual_levels() const { return Levels(residual_input().index + 1); }
  Levels result_levels() const { return Levels(residual_input().index + residual); }

  std::string_view label() const { return shape.dense ? "MatMul" : "Conv2D"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

// Whether each channel has a filter of its own, and the stride is 1 or 2. With so few taps, fp32 holds any sum exactly.
inline constexpr int64_t kMostDepthwiseTaps = 512;
bool is_plain_depthwise(const ConvolutionShape& shape);

// An x86 CPU without VNNI is fastest if it adds four products in 16 bits: of every eight terms, those at 0, 1, 4 and 5,
// and those at 2, 3, 6 and 7. For each output, this returns the most that the weights of one sign add up to in any
// such four. Up to kMostNarrowLoad, 255 times that fits in 16 bits.
std::vector<float> narrow_loads(std::span<const float> filter, int64_t outputs);
inline constexpr float kMostNarrowLoad = 128;

}  // namespace cnnbench
