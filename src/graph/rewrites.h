#pragma once

#include <absl/functional/function_ref.h>

#include "graph/graph.h"

// Fusions that may or may not pay on a device, and so are left to a measurement.
namespace cnnbench {

// Other nodes for some nodes of a graph. The last of `after` takes the place of the last of `before`, and so on back.
// They write the same values, but for those that only `before` reads.
struct Rewrite {
  std::string_view name;
  std::vector<Node> before;
  std::vector<Node> after;
  bool saves_memory = false;  // By itself, or by the one that it may lead to.
};

// Offers each rewrite that fits a graph with gradients, and makes those that are accepted. One may lead to another.
void rewrite(Graph& graph, absl::FunctionRef<bool(const Rewrite&)> accept);

}  // namespace cnnbench
