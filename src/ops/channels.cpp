#include "ops/rules.h"

namespace cnnbench {
namespace {

TensorType with_channels(TensorType type, int64_t channels) {
  type.shape.back() = channels;
  return type;
}

Expr sum_neighbours(Expr x) {
  const Expr padded = x.apply(Concat{Lrn::kRadius, Lrn::kRadius});
  Expr sum = padded.apply(Slice{0, x.columns()});
  for (int first = 1; first <= 2 * Lrn::kRadius; ++first) sum = sum + padded.apply(Slice{first, x.columns()});
  return sum;
}

Expr lrn_base(Expr x) { return Lrn::kAlpha * sum_neighbours(x * x) + 1; }

}  // namespace

Types Concat::infer(const InputTypes& in) const {
  int64_t channels = zeros_before + zeros_after;
  for (const TensorType& part : in) {
    require(with_channels(part, 1) == with_channels(in.front(), 1), "needs parts that differ only in their channels");
    channels += part.channels();
  }
  return {with_channels(in.at(0), channels)};
}

Gradients Concat::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  Gradients result;
  int64_t first = zeros_before;
  for (const Value part : node.inputs) {
    const int64_t count = graph.type(part).channels();
    result.push_back(graph.apply(node.layer, Slice{first, count}, {dy}));
    first += count;
  }
  return result;
}

Types Slice::infer(const InputTypes& in) const {
  require(first + count <= only_type(in).channels(), "needs channels that its input has");
  return {with_channels(in[kX], count)};
}

Gradients Slice::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, Concat{first, graph.type(node[kX]).channels() - first - count}, {dy})};
}

Types Lrn::infer(const InputTypes& in) const { return {only_type(in)}; }

Gradients Lrn::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, LrnGrad{}, {dy, node[kX]})};
}

Exprs Lrn::decompose(const Inputs<Expr>& in) const { return {in[kX] * pow(lrn_base(in[kX]), -kPower)}; }

Types LrnGrad::infer(const InputTypes& in) const { return {common_type(in)}; }

Exprs LrnGrad::decompose(const Inputs<Expr>& in) const {
  const Expr x = in[kX], base = lrn_base(x), direct = in[kDy] * pow(base, -Lrn::kPower);
  return {direct - 2 * Lrn::kAlpha * Lrn::kPower * x * sum_neighbours(direct * x / base)};
}

}  // namespace cnnbench
