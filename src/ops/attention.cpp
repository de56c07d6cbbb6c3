#include "ops/rules.h"

namespace cnnbench {
namespace {

// Returns a * b', with a row for each picture, head and token.
Expr compare_tokens(const AttentionShape& s, Expr a, const MatrixStack& in_a, Expr b, const MatrixStack& in_b) {
  return a.apply(BatchedProduct{s.batch, s.heads, in_a, in_b.transposed(), s.scores(), s.tokens}, {b});
}

// Returns weights * b, with a row for each picture and token.
Expr mix_tokens(const AttentionShape& s, Expr weights, const MatrixStack& in_weights, Expr b, const MatrixStack& in_b) {
  return weights.apply(BatchedProduct{s.batch, s.heads, in_weights, in_b, s.output(), s.width()}, {b});
}

Expr attention_weights(const AttentionShape& s, Expr x) {
  return (s.scale() * compare_tokens(s, x, s.input(s.kQueries), x, s.input(s.kKeys))).apply(Softmax{});
}

}  // namespace

Types Attention::infer(const InputTypes& in) const {
  require(only_type(in).shape == shape.input_shape(), "needs queries, keys and values for each token");
  return {{in[kX].dtype, shape.output_shape()}};
}

Gradients Attention::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, AttentionGrad{shape}, {dy, node[kX]})};
}

Exprs Attention::decompose(const Inputs<Expr>& in) const {
  return {mix_tokens(shape, attention_weights(shape, in[kX]), shape.scores(), in[kX], shape.input(shape.kValues))};
}

Types AttentionGrad::infer(const InputTypes& in) const {
  require(Attention{shape}.infer({in[kX]})[0] == in[kDy], "needs a gradient for each output");
  return {in[kX]};
}

Exprs AttentionGrad::decompose(const Inputs<Expr>& in) const {
  const AttentionShape& s = shape;
  const Expr x = in[kX], dy = in[kDy], weights = attention_weights(s, x);
  const Expr dweights = compare_tokens(s, dy, s.output(), x, s.input(s.kValues));
  const Expr dscores = s.scale() * (weights * (dweights - sum_each_row(weights * dweights)));
  return {concat({mix_tokens(s, dscores, s.scores(), x, s.input(s.kKeys)),
                  mix_tokens(s, dscores, s.scores().transposed(), x, s.input(s.kQueries)),
                  mix_tokens(s, weights, s.scores().transposed(), dy, s.output())})};
}

}  // namespace cnnbench
