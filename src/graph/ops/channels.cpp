#include "graph/ops/channels.h"

#include "graph/ops/rules.h"

namespace cnnbench {
namespace {

TensorType with_channels(TensorType type, int64_t channels) {
  type.shape.back() = channels;
  return type;
}

}  // namespace

Types Concat::infer(const Types& inputs) const {
  int64_t channels = zeros_before + zeros_after;
  for (const TensorType& part : inputs) {
    require(with_channels(part, 1) == with_channels(inputs[0], 1), "needs parts that differ only in their channels");
    channels += part.channels();
  }
  return {with_channels(inputs.at(0), channels)};
}

Gradients Concat::gradients(Graph& graph, const Node& node, Value dy) const {
  Gradients result;
  int64_t first = zeros_before;
  for (const Value part : node.inputs) {
    const int64_t count = graph.type(part).channels();
    result.push_back(graph.apply(node.layer, Slice{first, count}, {dy}));
    first += count;
  }
  return result;
}

Types Slice::infer(const Types& inputs) const {
  require_count(inputs, 1);
  require(first + count <= inputs[0].channels(), "needs channels that its input has");
  return {with_channels(inputs[0], count)};
}

Types Lrn::infer(const Types& inputs) const {
  require_count(inputs, 1);
  return inputs;
}

Gradients Lrn::gradients(Graph& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, LrnGrad{}, {dy, node.inputs[0]})};
}

Types LrnGrad::infer(const Types& inputs) const { return {common_type(inputs)}; }

}  // namespace cnnbench
