#include "ops/rules.h"

namespace cnnbench {
namespace {

template <class O>
TensorType one_pixel_of_each_picture(const O& op, const InputTypes& in) {
  const TensorType& x = in[op.kX];
  require_per_channel(in, {op.kGamma, op.kBeta, op.kMean, op.kVariance}, x.channels());
  return {x.dtype, {x.shape[0], 1, 1, x.channels()}};
}

}  // namespace

Types ScaleChannels::infer(const InputTypes& in) const {
  const TensorType &x = in[kX], &scale = in[kScale];
  require(scale.dtype == x.dtype && scale.channels() == x.channels(), "needs a factor for each channel");
  require(scale.rows() == 1 || scale.rows() == x.shape[0], "needs one row of factors, or one for each picture");
  return {x};
}

Gradients ScaleChannels::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const Value dscale = graph.apply(node.layer, ScaleGrad{graph.type(node[kScale]).shape}, {node[kX], dy});
  return {graph.apply(node.layer, *this, {dy, node[kScale]}), dscale};
}

Types ScaleGrad::infer(const InputTypes& in) const {
  const TensorType scale{common_type(in).dtype, shape};
  ScaleChannels().infer({in[kX], scale});
  return {scale};
}

Exprs ScaleGrad::decompose(const Inputs<Expr>& in) const {
  const int64_t pictures = TensorType{.shape = shape}.rows(), pixels = in[kX].rows() / pictures;
  const TensorType product{.shape = {pictures, 1, pixels, shape.back()}};
  const AveragePool mean{{product, {1, pixels}, 1, Padding::kValid}};
  return {pixels *
          (in[kX] * in[kDy]).apply(View{0, product.shape}).apply(mean).apply(View{0, {pictures, shape.back()}})};
}

Types FusedSqueeze::infer(const InputTypes& in) const { return {one_pixel_of_each_picture(*this, in)}; }

Types FusedExcite::infer(const InputTypes& in) const {
  require(in[kScale] == one_pixel_of_each_picture(*this, in), "needs factors for each picture");
  return {in[kX]};
}

Types FusedGateGrad::infer(const InputTypes& in) const {
  common_type({in[kX], in[kDy]});
  return {one_pixel_of_each_picture(*this, in)};
}

Types FusedExciteGrad::infer(const InputTypes& in) const {
  require(common_type({in[kScale], in[kDmean]}) == one_pixel_of_each_picture(*this, in),
          "needs a row for each picture");
  return {common_type({in[kDy], in[kX]}), in[kGamma], in[kGamma]};
}

}  // namespace cnnbench
