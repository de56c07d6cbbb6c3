#pragma once

// What the rules of rewrites are written with. A rule looks at one node, and returns the rewrite that fits there.

#include <algorithm>

#include "graph/rewrites.h"

namespace cnnbench {

// Finds only a node whose first output is the value.
inline const Node* writer_of(const Graph& graph, Value value) {
  const auto node = std::ranges::find(graph.nodes(), value, [](const Node& n) { return n.outputs[0]; });
  return node == graph.nodes().end() ? nullptr : &*node;
}

// Returns no readers if the value is also stored, as no rewrite may then remove it.
inline std::vector<const Node*> sole_readers_of(const Graph& graph, Value value) {
  std::vector<const Node*> readers;
  for (const Node& node : graph.nodes()) {
    if (!graph.is_stored(value)) readers.insert(readers.end(), std::ranges::count(node.inputs, value), &node);
  }
  return readers;
}

template <class O>
const O* op_of(const Node* node) {
  return node == nullptr ? nullptr : std::get_if<O>(&node->op);
}

// Returns the node that writes a value, if its op is an O and the value has only one reader.
template <class O>
const Node* behind(const Graph& graph, Value value) {
  const Node* source = writer_of(graph, value);
  return op_of<O>(source) && sole_readers_of(graph, value).size() == 1 ? source : nullptr;
}

// Returns `first`, and then the node's inputs from `from` on.
inline Values joined(Values first, const Node& node, In from) {
  first.insert(first.end(), node.inputs.begin() + from.index, node.inputs.end());
  return first;
}

// These make the ops of ops/fused_norm.h. Those that may change the graph only add a value to it.
std::optional<Rewrite> project_on_load(const Graph& graph, const Node& node);
std::optional<Rewrite> add_residual_on_load(const Graph& graph, const Node& node);
std::optional<Rewrite> keep_relu_mask(Graph& graph, const Node& node);
std::optional<Rewrite> join_projection_gradient(const Graph& graph, const Node& node);
std::optional<Rewrite> normalise_in_pool(Graph& graph, const Node& node);
std::optional<Rewrite> add_bypass_early(const Graph& graph, const Node& node);

}  // namespace cnnbench
