#pragma once

// Ops that only move elements. Imported models need them where their layout cannot be kept.

#include "ops/value.h"

namespace cnnbench {

// Axis i of y is axis order[i] of x.
struct Transpose {
  static constexpr In kX{0};
  static constexpr Out kY{0};
  static constexpr int kMostAxes = 12;

  Shape order;

  // Returns how far a step along each axis of y goes in x.
  Shape steps_in(const Shape& x) const;

  std::string_view label() const { return "Transpose"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

// Turns N, 1, 1, C into N, 1, times, C.
struct Repeat {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  int64_t times;

  std::string_view label() const { return "Tile"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

}  // namespace cnnbench
