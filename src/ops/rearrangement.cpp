#include <numeric>

#include "base/lists.h"
#include "ops/rules.h"

namespace cnnbench {
namespace {

Window over_repeats(int64_t rows, int64_t times) {
  return {{.shape = {rows, 1, times, 1}}, {1, times}, 1, Padding::kValid};
}

}  // namespace

Shape Transpose::steps_in(const Shape& x) const {
  return vector_of(order, [&](int64_t axis) {
    return std::accumulate(x.begin() + axis + 1, x.end(), int64_t{1}, std::multiplies());
  });
}

Types Transpose::infer(const InputTypes& in) const {
  const Shape shape = only_type(in).shape;
  require(order.size() <= kMostAxes, "has too many axes");
  require(std::ranges::is_permutation(order, std::views::iota(int64_t{0}, int64_t{std::ssize(shape)})),
          "needs each axis once");
  return {{in[kX].dtype, vector_of(order, [&](int64_t axis) { return shape[axis]; })}};
}

Gradients Transpose::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  Shape back(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) back[order[axis]] = axis;
  return {graph.apply(node.layer, Transpose{back}, {dy})};
}

Types Repeat::infer(const InputTypes& in) const {
  const TensorType x = only_type(in);
  require(x.shape == Shape{x.rows(), 1, 1, x.channels()}, "needs one pixel in each picture");
  return {{x.dtype, {x.rows(), 1, times, x.channels()}}};
}

Gradients Repeat::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const Value mean = graph.apply(node.layer, AveragePool{over_repeats(graph.type(dy).shape[0], times)}, {dy});
  return {graph.apply(node.layer, Unary{Unary::Function::kLinear, 1.0 * times}, {mean})};
}

// The gradient of a mean spreads a value evenly.
Exprs Repeat::decompose(const Inputs<Expr>& in) const {
  const int64_t rows = in[kX].rows(), columns = in[kX].columns();
  return {(times * in[kX])
              .apply(View{0, {rows, 1, 1, columns}})
              .apply(AveragePoolGrad{over_repeats(rows, times)})
              .apply(View{0, {rows * times, columns}})};
}

}  // namespace cnnbench
