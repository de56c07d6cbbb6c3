#include "ops/rules.h"

namespace cnnbench {
namespace {

Expr mean_each_row(Expr x) { return 1.0 / x.columns() * sum_each_row(x); }

// Returns the normalised rows, and their deviations.
std::pair<Expr, Expr> normalise_rows(Expr x, float epsilon) {
  const Expr centred = x - mean_each_row(x), deviation = sqrt(mean_each_row(centred * centred) + epsilon);
  return {centred / deviation, deviation};
}

}  // namespace

Types BatchNorm::infer(const InputTypes& in) const {
  require_count(in, 3 + residual);
  require(!residual || is_clamp(activation), "takes only a clamp after a residual");
  require_per_channel(in, {kGamma, kBeta}, in[kX].channels());
  require(!residual || in[kResidual] == in[kX], "needs a residual of the same type as x");
  return {in[kX], in[kGamma], in[kGamma]};
}

Gradients BatchNorm::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const bool needs_output = residual && activation != Activation::kNone;
  Values inputs{dy, node[kX], node[kGamma], node[kBeta], node[kMean], node[kVariance]};
  if (needs_output) inputs.push_back(node[kY]);
  Gradients result = graph.add(node.layer, BatchNormGrad{epsilon, activation, needs_output}, inputs);
  if (residual && !needs_output) result.push_back(dy);
  return result;
}

Types BatchNormGrad::infer(const InputTypes& in) const {
  require(residual || !summed, "takes two addends only with a residual");
  require(!defers || !bypassed, "defers only without a bypass");
  require_count(in, 6 + residual + summed + bypassed);
  require_per_channel(in, {kGamma, kBeta, kMean, kVariance}, in[kDy].channels());
  for (const In input : {kX, residual ? kY : kX, summed ? kAddend : kX})
    require(in[input] == in[kDy], "needs activations and gradients of one type");
  require(!bypassed || (!residual && Slice{0, in[kDy].channels()}.infer({in[kBypass]})[0] == in[kDy]),
          "needs a bypass that starts with the channels of x");
  Types outputs{in[kDy], in[kGamma], in[kGamma]};
  if (gives_dresidual()) outputs.push_back(in[kDy]);
  return outputs;
}

Types Moments::infer(const InputTypes& in) const {
  return Types(2, {accumulator_for(only_type(in).dtype), {in[kX].channels()}});
}

Exprs Moments::decompose(const Inputs<Expr>& in) const {
  const Expr mean = 1.0 / in[kX].rows() * sum_each_column(in[kX]), centred = in[kX] - mean;
  return {mean, 1.0 / in[kX].rows() * sum_each_column(centred * centred)};
}

Types UpdateMovingStatistics::infer(const InputTypes& in) const {
  require_per_channel(in, {kMovingMean, kMovingVariance, kMean, kVariance}, in[kMean].channels());
  return {in[kMovingMean], in[kMovingVariance]};
}

Exprs UpdateMovingStatistics::decompose(const Inputs<Expr>& in) const {
  return {decay * in[kMovingMean] + (1 - decay) * in[kMean],
          decay * in[kMovingVariance] + (1 - decay) * bessel_factor() * in[kVariance]};
}

Types BatchNormInference::infer(const InputTypes& in) const {
  require_count(in, 5 + residual);
  require(!residual || in[kResidual] == in[kX], "needs a residual of the same type as x");
  require_per_channel(in, {kGamma, kBeta, kMean, kVariance}, in[kX].channels());
  return {in[kX]};
}

Gradients BatchNormInference::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  require(is_clamp(activation) && !residual, "has no gradient with a residual or this activation");
  if (activation != Activation::kNone) dy = graph.apply(node.layer, ActivateGrad{activation}, {dy, node[kY]});
  const Value zeros = graph.apply(node.layer, Unary{Unary::Function::kLinear, 0, 0}, {node[kBeta]});
  return {graph.apply(node.layer, BatchNormInference{epsilon}, {dy, node[kGamma], zeros, zeros, node[kVariance]})};
}

Types FoldBatchNorm::infer(const InputTypes& in) const {
  require_per_channel(in, {kGamma, kBeta, kMean, kVariance, in.has(kBias) ? kBias : kBeta}, in[kFilter].channels());
  return {in[kFilter], in[kGamma]};
}

// The new filter is the old one times a factor, and so is its gradient.
Gradients FoldBatchNorm::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, *this, {dy, node[kGamma], node[kBeta], node[kMean], node[kVariance]})};
}

Exprs FoldBatchNorm::decompose(const Inputs<Expr>& in) const {
  const Expr scale = in[kGamma] / sqrt(in[kVariance] + epsilon);
  return {in[kFilter] * scale, in[kBeta] + scale * (in.has(kBias) ? in[kBias] - in[kMean] : 0 - in[kMean])};
}

Types LayerNorm::infer(const InputTypes& in) const {
  require_per_channel(in, {kGamma, kBeta}, in[kX].channels());
  return {in[kX]};
}

Gradients LayerNorm::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return graph.add(node.layer, LayerNormGrad{epsilon}, {dy, node[kX], node[kGamma]});
}

Exprs LayerNorm::decompose(const Inputs<Expr>& in) const {
  return {normalise_rows(in[kX], epsilon).first * in[kGamma] + in[kBeta]};
}

Types LayerNormGrad::infer(const InputTypes& in) const {
  require_per_channel(in, {kGamma}, in[kX].channels());
  return {common_type({in[kDy], in[kX]}), in[kGamma], in[kGamma]};
}

Exprs LayerNormGrad::decompose(const Inputs<Expr>& in) const {
  const auto [normal, deviation] = normalise_rows(in[kX], epsilon);
  const Expr dy = in[kDy], dnormal = dy * in[kGamma];
  return {(dnormal - mean_each_row(dnormal) - normal * mean_each_row(dnormal * normal)) / deviation,
          sum_each_column(dy * normal), sum_each_column(dy)};
}

}  // namespace cnnbench
