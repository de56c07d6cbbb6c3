#pragma once

// Ops that work across the channels of each pixel.

#include "ops/value.h"

namespace cnnbench {

// Concatenates any number of inputs along the channels, with zero channels before and after them.
struct Concat {
  static constexpr Out kY{0};

  int64_t zeros_before = 0;
  int64_t zeros_after = 0;

  std::string_view label() const { return "ConcatV2"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

// Copies some neighbouring channels.
struct Slice {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  int64_t first;
  int64_t count;

  std::string_view label() const { return "Slice"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

// Local response normalisation, with AlexNet's constants:
// y = x / (1 + kAlpha * the sum of x squared over the channels within kRadius) ^ kPower
struct Lrn {
  static constexpr In kX{0};
  static constexpr Out kY{0};
  static constexpr int kRadius = 4;
  static constexpr double kAlpha = 0.001 / 9;
  static constexpr double kPower = 0.75;

  std::string_view label() const { return "LRN"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

struct LrnGrad {
  static constexpr In kDy{0}, kX{1};
  static constexpr Out kDx{0};

  std::string_view label() const { return "LRNGrad"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

}  // namespace cnnbench
