#include <algorithm>

#include <fmt/ranges.h>

#include "importer/call.h"
#include "importer/patterns.h"

// The matrix products. One with weights is a convolution.
namespace cnnbench::importer {
namespace {

Shape with_last_two_swapped(int64_t rank) { return with_last(counting(rank), rank - 2); }

// `axes` says which axes of the weights are the inputs and the outputs.
Tensor linear_layer(const Call& call, const Tensor& x, const Tensor& weights, const Shape& axes) {
  const Context& context = call.context();
  const int64_t inputs = weights.shape[axes[0]], outputs = weights.shape[axes[1]];
  if (x.shape.back() != inputs)
    throw Unsupported("has the shapes {} and {}, which do not fit each other", x.shape, weights.shape);
  const Shape order = with_last(x.axes_in_memory(), x.rank() - 1);
  const Value elements = arranged(x, order);
  // A dense layer has one row for each picture.
  const int64_t rows = x.groups() * x.size() / inputs;
  const bool is_dense = x.is_per_picture && rows == context.net.draft().options.batch;
  const Value input = is_dense ? viewed(context, elements, {rows, 1, 1, inputs}) : with_channels(x, elements, inputs);
  const ConvolutionShape shape{{context.graph().type(input), 1, 1, Padding::kValid}, inputs, outputs, 1, is_dense};
  Shape result = x.shape;
  result.back() = outputs;
  require_sane(result);
  return computed(x, convolve(call, input, shape, weights, axes), result, order);
}

// Returns the matrices of x in fp32, and where they lie. Those that are stored as their transposes stay so.
std::pair<Value, MatrixStack> stack_of(const Tensor& x) {
  const int64_t rank = x.rank(), rows = x.shape[rank - 2], columns = x.shape[rank - 1];
  const bool is_transposed = rows > 1 && columns > 1 && x.axes_in_memory().back() == rank - 2;
  const Value value = arranged(x, is_transposed ? with_last_two_swapped(rank) : counting(rank));
  if (is_transposed)
    return {as_matrix(*x.context, value, rows), {rows, columns, 0, rows * columns, rows * columns, 1, rows}};
  return {as_matrix(*x.context, value, columns), {rows, columns, 0, rows * columns, rows * columns, columns}};
}

Tensor batched_product(const Tensor& a, const Tensor& b) {
  const auto stacked = [](const Tensor& x) { return Shape(x.shape.begin(), x.shape.end() - 2); };
  const Shape stack = broadcast(stacked(a), stacked(b));
  const auto with_matrices = [&](int64_t rows, int64_t columns) {
    Shape shape = stack;
    shape.insert(shape.end(), {rows, columns});
    require_sane(shape);
    return shape;
  };
  const auto whole = [&](const Tensor& x) {
    const Tensor expanded = expand(x, with_matrices(x.shape[x.rank() - 2], x.shape.back()));
    return a.is_per_picture || b.is_per_picture ? for_each_picture(expanded) : expanded;
  };
  const Tensor left = whole(a);
  const auto [first, in_first] = stack_of(left);
  const auto [second, in_second] = stack_of(whole(b));
  if (in_first.columns != in_second.rows)
    throw Unsupported("has the shapes {} and {}, which do not fit each other", a.shape, b.shape);
  const int64_t rows = in_first.rows, columns = in_second.columns;
  const Shape shape = with_matrices(rows, columns);
  const BatchedProduct op{left.groups() * product_of(stack),
                          1,
                          in_first,
                          in_second,
                          {rows, columns, 0, rows * columns, rows * columns, columns},
                          columns};
  Tensor y = computed(left, a.context->apply(op, {first, second}), shape, counting(std::ssize(shape)));
  note_product(a, b, y);
  return y;
}

bool is_weight_matrix(const Tensor& x) { return !x.is_per_picture && x.rank() == 2; }

Tensor matrix_product(const Call& call, const Tensor& a, const Tensor& b) {
  if (a.size() == 0 || b.size() == 0) throw Unsupported("has an empty tensor");
  if (is_weight_matrix(b)) return linear_layer(call, a, b, {0, 1});
  if (const Shape swap = with_last_two_swapped(b.rank()); is_weight_matrix(a))
    return transpose(linear_layer(call, transpose(b, swap), a, {1, 0}), swap);
  const std::optional<Tensor> attention = as_attention(a, b);
  return attention ? *attention : batched_product(a, b);
}

Tensor matmul(const Call& call) {
  if (call[0].rank() == 0 || call[1].rank() == 0) throw Unsupported("has an input with no axes");
  const Tensor b = call[1].rank() == 1 ? reshape(call[1], {call[1].size(), 1}) : call[1];
  return reshape(matrix_product(call, with_rank(call[0], 2), b), call.result_shape());
}

Tensor gemm(const Call& call) {
  if (call[0].rank() != 2 || call[1].rank() != 2 || call[1].size() == 0) throw Unsupported("needs two matrices");
  const auto axes_for = [&](const char* flag) { return call.integer(flag, 0) != 0 ? Shape{1, 0} : Shape{0, 1}; };
  const Tensor a = transpose(call[0], axes_for("transA"));
  const Tensor y = call.number("alpha", 1) * (is_weight_matrix(call[1])
                                                  ? linear_layer(call, a, call[1], axes_for("transB"))
                                                  : matrix_product(call, a, transpose(call[1], axes_for("transB"))));
  return call.has(2) ? y + call.number("beta", 1) * call[2] : y;
}

}  // namespace

Operators product_operators() { return {{"Gemm", gemm}, {"MatMul", matmul}}; }

}  // namespace cnnbench::importer
