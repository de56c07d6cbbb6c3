#pragma once

// Rewrites are fusions that may or may not pay on a device, so a measurement decides on each. They move work between a
// convolution and the ops beside it. In this example x, z and y are tensors in memory:
//
//   at first               conv -> x -> BatchNorm (reads x twice) -> z -> conv -> y
//   "Statistics"           conv, and the mean and variance of x -> x -> BatchNormInference -> z -> conv -> y
//   "Normalise on load"    conv, and the mean and variance of x -> x -> conv, which normalises x as it loads -> y
//
// After the second, z is never written, and need not be kept for the backward pass.

#include <absl/functional/function_ref.h>

#include "graph/graph.h"

namespace cnnbench {

// Both lists write the same values, except those that only their own nodes read.
struct Rewrite {
  std::string_view name;
  std::vector<Node> before;
  std::vector<Node> after;
  bool saves_memory = false;  // True if this rewrite, or one that it enables, saves memory.
  // For each node of `after`, the node of `before` whose place it takes. If this is empty, they take the last places.
  std::vector<int> places;
  Values uncompared;  // Both lists write these, but a sound `after` need not agree with `before` on them.
};

// Offers each rewrite that fits a graph whose gradients, if any, are complete, and makes those that are accepted. One
// may lead to another.
void rewrite(Graph& graph, absl::FunctionRef<bool(const Rewrite&)> accept);

}  // namespace cnnbench
