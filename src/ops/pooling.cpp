#include "ops/rules.h"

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

Types MaxPool::infer(const InputTypes& in) const {
  require(window.taps() < 256, "needs a window of fewer than 256 cells");
  const TensorType y = pooled(window, only_type(in));
  return {y, {DType::kU8, y.shape}};
}

Gradients MaxPool::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, MaxPoolGrad{window}, {dy, node[kWinners]})};
}

Types MaxPoolGrad::infer(const InputTypes& in) const {
  require(in[kWinners] == TensorType{DType::kU8, in[kDy].shape}, "needs a winner for each gradient");
  return {unpooled(window, in[kDy])};
}

Types AveragePool::infer(const InputTypes& in) const { return {pooled(window, only_type(in))}; }

Gradients AveragePool::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, AveragePoolGrad{window}, {dy})};
}

Types AveragePoolGrad::infer(const InputTypes& in) const { return {unpooled(window, only_type(in))}; }

}  // namespace cnnbench
