#include "ops/rules.h"

namespace cnnbench {
namespace {

void require_broadcast(const Shape& whole, const Shape& part) {
  require(whole.size() == 2 && std::ranges::equal(whole, part, [](int64_t w, int64_t p) { return p == w || p == 1; }),
          "needs matrices whose sides are equal or 1");
}

}  // namespace

Types View::infer(const InputTypes& in) const {
  const TensorType y{only_type(in).dtype, shape};
  require(first + y.elements() <= in[kX].elements(), "needs elements that its input has");
  return {y};
}

Gradients View::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  return {graph.apply(node.layer, View{0, graph.type(node[kX]).shape}, {dy})};
}

Types BatchedProduct::infer(const InputTypes& in) const {
  require(a.rows == y.rows && a.columns == b.rows && b.columns == y.columns, "needs matrices that fit each other");
  for (const auto& [input, stack] : {std::pair{kA, a}, {kB, b}}) {
    require(stack.index(pictures - 1, heads - 1, stack.rows - 1, stack.columns - 1) < in[input].elements(),
            "needs matrices within its inputs");
  }
  return {{in[kA].dtype, {pictures * heads * y.rows * y.columns / columns, columns}}};
}

Types Unary::infer(const InputTypes& in) const { return {only_type(in)}; }

Types Binary::infer(const InputTypes& in) const {
  require_broadcast(in[kA].shape, in[kB].shape);
  return {in[kA]};
}

Types Reduce::infer(const InputTypes& in) const {
  require_broadcast(only_type(in).shape, {rows, columns});
  return {{in[kX].dtype, {rows, columns}}};
}

Types Select::infer(const InputTypes& in) const {
  require(in[kCondition].elements() == 1, "needs one condition");
  return {common_type({in[kA], in[kB]})};
}

}  // namespace cnnbench
