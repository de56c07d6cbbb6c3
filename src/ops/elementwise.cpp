#include "ops/rules.h"

namespace cnnbench {

Types Activate::infer(const InputTypes& in) const {
  require(activation != Activation::kNone, "needs an activation");
  return {only_type(in)};
}

Gradients Activate::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const Value saved = needs_of(activation) == GradientNeeds::kOutput ? node[kY] : node[kX];
  return {graph.apply(node.layer, ActivateGrad{activation}, {dy, saved})};
}

Types ActivateGrad::infer(const InputTypes& in) const { return {common_type(in)}; }

Types Add::infer(const InputTypes& in) const { return {common_type(in)}; }

Gradients Add::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  if (activation != Activation::kNone) dy = graph.apply(node.layer, ActivateGrad{activation}, {dy, node[kY]});
  return {dy, dy};
}

Types BiasAdd::infer(const InputTypes& in) const {
  require_per_channel(in, {kBias}, in[kX].channels());
  return {in[kX]};
}

Gradients BiasAdd::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {dy, graph.apply(node.layer, BiasGrad{}, {dy})};
}

Types BiasGrad::infer(const InputTypes& in) const {
  const TensorType dbias{accumulator_for(in[kDy].dtype), {in[kDy].channels()}};
  if (activation != Activation::kNone) return {dbias, common_type(in)};
  require_count(in, 1);
  return {dbias};
}

Exprs BiasGrad::decompose(const Inputs<Expr>& in) const {
  if (activation == Activation::kNone) return {sum_each_column(in[kDy])};
  const Expr dx = in[kDy].apply(ActivateGrad{activation}, {in[kY]});
  return {sum_each_column(dx), dx};
}

Types Cast::infer(const InputTypes& in) const {
  require(!in.has(kScale) || in[kScale] == TensorType{DType::kF32, {}}, "needs one fp32 number as its scale");
  return {{to, in[kX].shape}};
}

Gradients Cast::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, Cast{graph.type(node[kX]).dtype}, {dy})};
}

Exprs Cast::decompose(const Inputs<Expr>& in) const { return {divides ? in[kX] / in[kScale] : in[kX] * in[kScale]}; }

Types ScalePixels::infer(const InputTypes& in) const {
  require(only_type(in).dtype == DType::kU8 && in[kX].channels() == 3, "needs three bytes for each pixel");
  return {{to, in[kX].shape}};
}

Exprs ScalePixels::decompose(const Inputs<Expr>& in) const {
  const auto colour = [&](int c) { return 1 / deviation[c] * (in[kX].apply(Slice{c, 1}) + -mean[c]); };
  return {concat({colour(0), colour(1), colour(2)})};
}

Types Dropout::infer(const InputTypes& in) const {
  require(in[kPosition] == TensorType{DType::kI64, {}}, "needs a position");
  return {in[kX]};
}

Gradients Dropout::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, *this, {dy, node[kPosition]})};
}

}  // namespace cnnbench
