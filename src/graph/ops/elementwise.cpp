#include "graph/ops/elementwise.h"

#include "graph/ops/rules.h"

namespace cnnbench {
std::string_view format_as(Activation activation) {
  return activation == Activation::kNone ? "Identity" : activation == Activation::kRelu ? "Relu" : "Relu6";
}

Types Activate::infer(const Types& inputs) const {
  require_count(inputs, 1);
  require(activation != Activation::kNone, "needs an activation");
  return inputs;
}

Gradients Activate::gradients(Graph& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, ActivateGrad{activation}, {dy, node.outputs[0]})};
}

Types ActivateGrad::infer(const Types& inputs) const { return {common_type(inputs)}; }

Types Add::infer(const Types& inputs) const { return {common_type(inputs)}; }

Gradients Add::gradients(Graph& graph, const Node& node, Value dy) const {
  if (activation != Activation::kNone) dy = graph.apply(node.layer, ActivateGrad{activation}, {dy, node.outputs[0]});
  return {dy, dy};
}

Types BiasAdd::infer(const Types& inputs) const {
  require_count(inputs, 2);
  require_per_channel(inputs[1], inputs[0].channels());
  return {inputs[0]};
}

Gradients BiasAdd::gradients(Graph& graph, const Node& node, Value dy) const {
  return {dy, graph.apply(node.layer, BiasGrad{}, {dy})};
}

Types BiasGrad::infer(const Types& inputs) const {
  const TensorType dbias{accumulator_for(inputs.at(0).dtype), {inputs[0].channels()}};
  if (activation != Activation::kNone) return {dbias, common_type(inputs)};
  require_count(inputs, 1);
  return {dbias};
}

Types Cast::infer(const Types& inputs) const {
  require(inputs.size() == 1 || (inputs.size() == 2 && inputs[1] == TensorType{DType::kF32, {}}),
          "needs x, and perhaps a scale");
  return {{to, inputs[0].shape}};
}

Gradients Cast::gradients(Graph& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, Cast{graph.type(node.inputs[0]).dtype}, {dy})};
}

Types ScalePixels::infer(const Types& inputs) const {
  require_count(inputs, 1);
  require(inputs[0].dtype == DType::kU8 && inputs[0].channels() == 3, "needs three bytes for each pixel");
  return {{to, inputs[0].shape}};
}

Types Dropout::infer(const Types& inputs) const {
  require_count(inputs, 2);
  require(inputs[1] == TensorType{DType::kI64, {}}, "needs a position");
  return {inputs[0]};
}

Gradients Dropout::gradients(Graph& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, *this, {dy, node.inputs[1]})};
}

}  // namespace cnnbench
