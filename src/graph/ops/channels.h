#pragma once

#include <string_view>

#include "graph/value.h"

// Ops that work across the channels of each pixel.
namespace cnnbench {

// parts... -> y, which is the parts side by side, between channels of zeros.
struct Concat {
  int64_t zeros_before = 0;
  int64_t zeros_after = 0;

  std::string_view type() const { return "ConcatV2"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
};

// x -> some of its channels
struct Slice {
  int64_t first;
  int64_t count;

  std::string_view type() const { return "Slice"; }
  Types infer(const Types& inputs) const;
};

// x -> x / (1 + kAlpha * the sum of x squared over the channels within kRadius) ^ 0.75
// Local response normalisation, with AlexNet's constants.
struct Lrn {
  static constexpr int kRadius = 4;
  static constexpr double kAlpha = 0.001 / 9;
  static constexpr double kPower = 0.75;

  std::string_view type() const { return "LRN"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
};

// dy, x -> dx
struct LrnGrad {
  std::string_view type() const { return "LRNGrad"; }
  Types infer(const Types& inputs) const;
};

}  // namespace cnnbench
