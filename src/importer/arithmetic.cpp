#include "importer/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "importer/patterns.h"

namespace cnnbench::importer {
namespace {

using Function = Binary::Function;

// Arithmetic on learned weights stays in the graph, so that training changes the same numbers as in the model's own
// framework.
bool is_left_to_the_host(const Tensor& x) { return x.constant && !(x.constant->is_weights && x.constant->is_learned); }
bool is_known(const Tensor& x) { return x.constant && !x.constant->is_weights; }

Tensor with_value(const Tensor& x, Value value) {
  return {.context = x.context, .shape = x.shape, .value = value, .order = x.order, .is_per_picture = x.is_per_picture};
}

// Neighbouring axes of the larger operand, in its memory order, which the smaller one either has or is broadcast along.
struct Stretch {
  int64_t length;
  bool is_broadcast;
};

// The hidden axis counts even if its length is 1, so that the batch size changes no choice.
std::vector<Stretch> stretches_of(const Tensor& a, const Tensor& b, const Shape& axes) {
  std::vector<Stretch> stretches;
  const auto add = [&](int64_t length, bool is_broadcast) {
    if (stretches.empty() || stretches.back().is_broadcast != is_broadcast) stretches.push_back({1, is_broadcast});
    stretches.back().length *= length;
  };
  add(a.groups(), !b.is_per_picture);
  for (const int64_t axis : axes) {
    if (a.shape[axis] > 1) add(a.shape[axis], b.shape[axis] == 1);
  }
  return stretches;
}

// Repeats y along the last stretch that it is broadcast along.
Value fill_last_gap(const Context& context, Value y, std::vector<Stretch>& stretches) {
  const auto take_last = [&] {
    const int64_t length = stretches.back().length;
    stretches.pop_back();
    return length;
  };
  const int64_t inner = stretches.back().is_broadcast ? 1 : take_last(), times = take_last();
  stretches.back().length *= times * inner;
  return context.apply(Repeat{times}, {viewed(context, y, {context.graph().type(y).elements() / inner, 1, 1, inner})});
}

// `a` has the whole shape, and `b` as many axes.
Tensor combine_on_device(Function function, const Tensor& a, const Tensor& b) {
  Context& context = *a.context;
  const Shape axes = a.axes_in_memory();
  std::vector<Stretch> stretches = stretches_of(a, b, axes);
  const bool adds = function == Function::kAdd, multiplies = function == Function::kMultiply;
  const auto is_gate = [&] { return multiplies && stretches.size() == 3 && !stretches[0].is_broadcast; };
  Value x = arranged(a, axes), y = arranged(b, axes, {}, adds ? "bias" : "weight");
  while (stretches.size() > 2 && !is_gate()) y = fill_last_gap(context, y, stretches);

  const TensorType type = context.graph().type(x);
  const int64_t last = stretches.back().length;
  const auto result = [&](const Op& op, Value first, Value second, const Shape& shape, DType dtype) {
    const Value other = viewed(context, converted(context, second, dtype), shape);
    return computed(a, context.apply(op, {converted(context, first, context.graph().type(first).dtype), other}),
                    a.shape, axes);
  };
  if (is_gate()) {
    const int64_t pictures = stretches[0].length;
    x = with_channels(a, x, last);
    if (context.graph().type(x).shape[0] != pictures) x = viewed(context, x, {pictures, 1, stretches[1].length, last});
    return result(ScaleChannels{}, x, y, {pictures, 1, 1, last}, type.dtype);
  }
  if (stretches.size() == 2 && stretches[0].is_broadcast) {
    if (const auto norm = into_layer_norm(context, function, x, y)) return computed(a, *norm, a.shape, axes);
    if (adds) return result(BiasAdd{}, with_channels(a, x, last), y, {last}, DType::kF32);
    if (multiplies) return result(ScaleChannels{}, with_channels(a, x, last), y, {last}, type.dtype);
    return result(Binary{function}, as_matrix(context, x, last), y, {1, last}, DType::kF32);
  }
  if (stretches.size() == 2)
    return result(Binary{function}, as_matrix(context, x, last), y, {stretches[0].length, 1}, DType::kF32);
  if (stretches[0].is_broadcast)
    return result(Binary{function}, as_matrix(context, x, a.size()), y, {1, 1}, DType::kF32);
  if (adds) return result(Add{}, x, y, type.shape, type.dtype);
  return result(Binary{function}, as_matrix(context, x, a.size()), y, {a.groups(), a.size()}, DType::kF32);
}

// The function must not depend on the order of its operands.
Tensor combine(Function function, Tensor a, Tensor b) {
  if (is_known(a) && is_known(b)) return combine_constants(a, b, a.kind, Binary{function});
  const Shape shape = broadcast(a.shape, b.shape);
  const auto weight_of = [](const Tensor& x) {
    return std::tuple(x.is_per_picture, !x.scalar(), !x.unexpanded, x.size());
  };
  if (weight_of(a) < weight_of(b)) std::swap(a, b);
  if (const std::optional<double> number = b.scalar()) {
    a = with_rank(a, std::ssize(shape));
    return function == Function::kAdd   ? a + *number
           : function == Function::kMax ? clip(a, *number, INFINITY)
                                        : *number * a;
  }
  a = on_device(expand(a, shape));
  b = with_rank(b.unexpanded ? *b.unexpanded : b, a.rank());
  // Before the first layer, these are a mean and a deviation of the pixels.
  if (b.constant && a.is_per_picture && !a.context->has_convolved) b.constant->is_learned = false;
  if (const auto norm = as_layer_norm(function, a, b)) return *norm;
  Tensor y = combine_on_device(function, a, b);
  note_centring(function, a, b, y);
  return with_traces(y, Binary{function}, a, b);
}

Shape reduced_shape(Shape shape, const Shape& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

Shape with_all_last(Shape order, const Shape& axes) {
  std::ranges::stable_partition(order, [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  return order;
}

// Takes the mean over the middle of `outer`, `count` and `inner` elements.
Value mean_of_stretch(const Context& context, Value x, int64_t outer, int64_t count, int64_t inner) {
  if (inner == 1) {
    const Value sums = context.apply(Reduce{Reduce::Function::kSum, outer, 1}, {as_matrix(context, x, count)});
    return context.apply(Unary{Unary::Function::kLinear, 1.0 / count}, {sums});
  }
  x = unviewed(context, x);
  TensorType type = context.graph().type(x);
  if (type.shape.size() != 4 || type.shape[0] != outer || type.channels() != inner)
    type.shape = {outer, 1, count, inner};
  return context.apply(AveragePool{{type, {type.shape[1], type.shape[2]}, 1, Padding::kValid}},
                       {viewed(context, converted(context, x, type.dtype), type.shape)});
}

}  // namespace

Tensor map_constant(const Tensor& x, Kind kind, const std::function<double(double)>& function) {
  return derived(x, x.shape, kind, [function](const Numbers& numbers) {
    return vector_of(numbers, [&](float number) -> float { return function(number); });
  });
}

Tensor combine_constants(const Tensor& a, const Tensor& b, Kind kind,
                         const std::function<double(double, double)>& function) {
  const Shape shape = broadcast(a.shape, b.shape);
  const auto spread = [&](const Tensor& x) {
    return numbers_in(expand(known(*x.context, x.shape, numbers_in(x)), shape));
  };
  Numbers numbers = spread(a);
  std::ranges::transform(numbers, spread(b), numbers.begin(), function);
  return known(*a.context, shape, std::move(numbers), kind);
}

Tensor apply(const Unary& op, const Tensor& x) {
  if (op.function == Unary::Function::kLinear && op.a == 1 && op.b == 0) return x;
  if (is_left_to_the_host(x)) return map_constant(x, x.kind, op);
  const Tensor input = on_device(x);
  return with_traces(with_value(input, x.context->apply(op, {as_matrix(*x.context, input.value, x.size())})), op,
                     input);
}

Tensor apply(Activation activation, const Tensor& x) {
  const auto function = [activation](double number) { return value_at(activation, number); };
  if (is_left_to_the_host(x)) return map_constant(x, x.kind, function);
  const Tensor input = on_device(x);
  const Value floats = converted(*x.context, input.value, x.context->graph().type(input.value).dtype);
  return with_traces(with_value(input, x.context->apply(Activate{activation}, {floats})), function, input);
}

// The series is formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7. It runs only outside a GELU.
Tensor erf(const Tensor& x) {
  const auto function = [](double number) { return std::erf(number); };
  if (is_left_to_the_host(x)) return map_constant(x, x.kind, function);
  const Tensor input = on_device(x), sign = clip(1e20 * input, -1, 1);
  const Tensor t = pow(0.3275911 * (input * sign) + 1, -1);
  Tensor series = 1.061405429 * t;
  for (const double coefficient : {-1.453152027, 1.421413741, -0.284496736, 0.254829592})
    series = (series + coefficient) * t;
  return with_traces(sign * (-(series * exp(-(input * input))) + 1), function, input);
}

Tensor operator+(const Tensor& a, const Tensor& b) { return combine(Function::kAdd, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return combine(Function::kMultiply, a, b); }
Tensor max(const Tensor& a, const Tensor& b) { return combine(Function::kMax, a, b); }

Tensor operator/(const Tensor& a, const Tensor& b) {
  if (!is_known(a) || !is_known(b)) return a * pow(b, -1);
  return combine_constants(a, b, a.kind,
                           [&](double x, double y) { return a.kind == Kind::kFloat ? x / y : std::trunc(x / y); });
}

Tensor reduce_constant(const Tensor& x, const Shape& axes, double start, double (*function)(double, double)) {
  const Shape shape = reduced_shape(x.shape, axes);
  const size_t count = product_of(picked(x.shape, axes)), size = product_of(shape);
  return derived(transpose(x, with_all_last(counting(x.rank()), axes)), shape, x.kind, [=](const Numbers& numbers) {
    Numbers results(size);
    for (size_t i = 0; i < size; ++i)
      results[i] = std::accumulate(numbers.begin() + i * count, numbers.begin() + (i + 1) * count, start, function);
    return results;
  });
}

Tensor mean(const Tensor& x, const Shape& axes) {
  const int64_t all = product_of(picked(x.shape, axes));
  if (all == 1) return x;
  if (is_left_to_the_host(x)) return 1.0 / all * sum(x, axes);
  const Tensor input = on_device(x);
  const Shape order = input.axes_in_memory();
  Value value = arranged(input, order);
  int64_t inner = 1;
  for (auto axis = order.rbegin(); axis != order.rend();) {
    int64_t count = 1;
    for (; axis != order.rend() && std::ranges::count(axes, *axis) > 0; ++axis) count *= x.shape[*axis];
    if (count > 1)
      value =
          mean_of_stretch(*x.context, value, x.context->graph().type(value).elements() / count / inner, count, inner);
    if (axis != order.rend()) inner *= x.shape[*axis++];
  }
  Tensor y = computed(input, value, reduced_shape(x.shape, axes), order);
  note_mean(input, axes, y);
  return y;
}

Tensor sum(const Tensor& x, const Shape& axes) {
  if (is_left_to_the_host(x)) return reduce_constant(x, axes, 0, [](double a, double b) { return a + b; });
  return product_of(picked(x.shape, axes)) * mean(x, axes);
}

Tensor largest(const Tensor& x, const Shape& axes) {
  if (is_left_to_the_host(x))
    return reduce_constant(x, axes, -INFINITY, [](double a, double b) { return std::max(a, b); });
  const Shape order = with_all_last(x.axes_in_memory(), axes);
  const Value rows = as_matrix(*x.context, arranged(x, order), product_of(picked(x.shape, axes)));
  const Reduce op{Reduce::Function::kMax, x.context->graph().type(rows).rows(), 1};
  return computed(x, x.context->apply(op, {rows}), reduced_shape(x.shape, axes), order);
}

Tensor softmax(const Tensor& x, int64_t axis) {
  const Shape order = with_last(x.axes_in_memory(), axis);
  const Value rows = as_matrix(*x.context, arranged(x, order), x.shape[axis]);
  Tensor y = computed(x, x.context->apply(Softmax{}, {rows}), x.shape, order);
  if (axis == x.rank() - 1) note_softmax(x, y);
  return y;
}

Tensor normalise(const Tensor& x, const Shape& axes, double epsilon) {
  const Tensor input = on_device(x), centred = input - mean(input, axes);
  return centred * pow(mean(centred * centred, axes) + epsilon, -0.5);
}

}  // namespace cnnbench::importer
