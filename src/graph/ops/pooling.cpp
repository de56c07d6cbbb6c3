#include "graph/ops/pooling.h"

#include "graph/ops/rules.h"

namespace cnnbench {
namespace {

TensorType pooled(const Window& window, const TensorType& x) {
  require(x.shape == window.input_shape(x.channels()), "needs the input that its window was made for");
  return {x.dtype, window.output_shape(x.channels())};
}

TensorType unpooled(const Window& window, const TensorType& dy) {
  require(dy.shape == window.output_shape(dy.channels()), "needs a gradient for each position of its window");
  return {dy.dtype, window.input_shape(dy.channels())};
}

}  // namespace

Types MaxPool::infer(const Types& inputs) const {
  require_count(inputs, 1);
  require(window.taps() < 256, "needs a window of fewer than 256 cells");
  const TensorType y = pooled(window, inputs[0]);
  return {y, {DType::kU8, y.shape}};
}

Gradients MaxPool::gradients(Graph& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, MaxPoolGrad{window}, {dy, node.outputs[1]})};
}

Types MaxPoolGrad::infer(const Types& inputs) const {
  require_count(inputs, 2);
  require(inputs[1] == TensorType{DType::kU8, inputs[0].shape}, "needs a winner for each gradient");
  return {unpooled(window, inputs[0])};
}

Types AveragePool::infer(const Types& inputs) const {
  require_count(inputs, 1);
  return {pooled(window, inputs[0])};
}

Gradients AveragePool::gradients(Graph& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, AveragePoolGrad{window}, {dy})};
}

Types AveragePoolGrad::infer(const Types& inputs) const {
  require_count(inputs, 1);
  return {unpooled(window, inputs[0])};
}

}  // namespace cnnbench
