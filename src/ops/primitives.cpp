#include "ops/rules.h"

namespace cnnbench {
namespace {

void require_broadcast(const Shape& whole, const Shape& part) {
  require(whole.size() == 2 && std::ranges::equal(whole, part, [](int64_t w, int64_t p) { return p == w || p == 1; }),
          "needs matrices whose sides are equal or 1");
}

// Adds up a gradient over the rows or columns that `operand` was broadcast to.
Expr summed_like(Expr gradient, Expr operand) {
  if (gradient.size() == operand.size()) return gradient;
  return gradient.apply(Reduce{Reduce::Function::kSum, operand.rows(), operand.columns()});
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

Gradients BatchedProduct::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  // A result's rows must be contiguous, so the gradient of a transposed operand is computed as its transpose.
  const auto product = [&](In target, MatrixStack result, Value left, MatrixStack in_left, Value right,
                           MatrixStack in_right) {
    if (result.column_step != 1) {
      std::swap(left, right);
      in_left = std::exchange(in_right, in_left.transposed()).transposed();
      result = result.transposed();
    }
    const BatchedProduct op{pictures, heads, in_left, in_right, result, graph.type(node[target]).channels()};
    return graph.apply(node.layer, op, {left, right});
  };
  return {product(kA, a, dy, y, node[kB], b.transposed()), product(kB, b, node[kA], a.transposed(), dy, y)};
}

double Unary::operator()(double x) const {
  switch (function) {
    case Function::kLinear:
      return a * x + b;
    case Function::kPower:
      return std::pow(x, a);
    case Function::kClip:
      return x < a ? a : x > b ? b : x;
    case Function::kExp:
      return std::exp(x);
    case Function::kLog:
      return std::log(x);
    case Function::kTanh:
      break;
  }
  return std::tanh(x);
}

Types Unary::infer(const InputTypes& in) const { return {only_type(in)}; }

Gradients Unary::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const Expr x(graph, node[kX], node.layer), y(graph, node[kY], node.layer), slope(graph, dy, node.layer);
  switch (function) {
    case Function::kLinear:
      return {(a * slope).value()};
    case Function::kPower:
      return {(a * pow(x, a - 1) * slope).value()};
    case Function::kClip:
      return {(slope * equal(x, y)).value()};
    case Function::kExp:
      return {(slope * y).value()};
    case Function::kLog:
      return {(slope / x).value()};
    case Function::kTanh:
      break;
  }
  return {(slope * (1 - y * y)).value()};
}

double Binary::operator()(double a, double b) const {
  return std::array{a + b, a - b, a * b, a / b, a == b ? 1.0 : 0, a > b ? 1.0 : 0, std::max(a, b)}.at(
      static_cast<size_t>(function));
}

Gradients Binary::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const auto operand = [&](Value value) { return Expr(graph, value, node.layer); };
  const Expr a = operand(node[kA]), b = operand(node[kB]), y = operand(node[kY]), slope = operand(dy);
  switch (function) {
    case Function::kAdd:
      return {dy, summed_like(slope, b).value()};
    case Function::kSubtract:
      return {dy, (-1 * summed_like(slope, b)).value()};
    case Function::kMultiply:
      return {(slope * b).value(), summed_like(slope * a, b).value()};
    case Function::kDivide:
      return {(slope / b).value(), (-1 * summed_like(slope * y, b) / b).value()};
    case Function::kMax: {
      const Expr da = slope * equal(a, y);
      return {da.value(), summed_like(slope - da, b).value()};
    }
    case Function::kEqual:
    case Function::kGreater:
      break;
  }
  return {(0 * slope).value(), summed_like(0 * slope, b).value()};
}

Types Binary::infer(const InputTypes& in) const {
  require_broadcast(in[kA].shape, in[kB].shape);
  return {in[kA]};
}

Types Reduce::infer(const InputTypes& in) const {
  require_broadcast(only_type(in).shape, {rows, columns});
  return {{in[kX].dtype, {rows, columns}}};
}

// Equal maxima share the gradient.
Gradients Reduce::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const Expr x(graph, node[kX], node.layer), y(graph, node[kY], node.layer), slope(graph, dy, node.layer);
  if (function == Function::kSum) return {(0 * x + slope).value()};
  const Expr wins = equal(x, y);
  return {(wins * (slope / summed_like(wins, y))).value()};
}

Types Softmax::infer(const InputTypes& in) const {
  require(only_type(in).shape.size() == 2, "needs a matrix");
  return {in[kX]};
}

Gradients Softmax::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  const Expr y(graph, node[kY], node.layer), slope(graph, dy, node.layer);
  return {(y * (slope - sum_each_row(y * slope))).value()};
}

Exprs Softmax::decompose(const Inputs<Expr>& in) const {
  const Expr powers = exp(in[kX] - in[kX].apply(Reduce{Reduce::Function::kMax, in[kX].rows(), 1}));
  return {powers / sum_each_row(powers)};
}

Types Select::infer(const InputTypes& in) const {
  require(in[kCondition].elements() == 1, "needs one condition");
  return {common_type({in[kA], in[kB]})};
}

}  // namespace cnnbench
