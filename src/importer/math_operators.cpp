#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/lists.h"
#include "importer/call.h"

// The operators that work on each element, and the reductions.
namespace cnnbench::importer {
namespace {

Tensor relu(const Tensor& x) { return apply(Activation::kRelu, x); }
Tensor negative_part(const Tensor& x) { return clip(x, -INFINITY, 0); }
Tensor magnitude(const Tensor& x) { return relu(x) - negative_part(x); }
Tensor softplus(const Tensor& x) { return relu(x) + log(exp(-magnitude(x)) + 1); }

// This form needs no logarithm, which would be coarse near 1. From 20 on, the fraction is 1.
Tensor mish(const Tensor& x) {
  const Tensor e = exp(clip(x, -INFINITY, 20)), n = e * (e + 2);
  return x * (n / (n + 2));
}

Tensor gelu(const Call& call) {
  const Tensor& x = call[0];
  if (call.text("approximate", "none") == "none") return apply(Activation::kGelu, x);
  return 0.5 * x * (tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * pow(x, 3))) + 1);
}

Tensor power(const Call& call) {
  if (const std::optional<double> exponent = call[1].scalar(); exponent && call[0].kind == Kind::kFloat)
    return pow(call[0], *exponent);
  if (!call[0].constant) {
    const Tensor exponents = known(*call[1].context, call[1].shape, numbers_in(call[1]));
    const Tensor flips = map_constant(exponents, Kind::kFloat, [](double e) { return std::abs(std::fmod(e, 2)) == 1; });
    const Tensor sign = -2 * (clip(-1e30 * call[0], 0, 1) * flips) + 1;
    return sign * exp(log(clip(magnitude(call[0]), FLT_MIN, INFINITY)) * exponents);
  }
  const bool is_whole = call[0].kind != Kind::kFloat;
  return combine_constants(call[0], call[1], call[0].kind,
                           [&](double a, double b) { return is_whole ? std::trunc(std::pow(a, b)) : std::pow(a, b); });
}

Tensor clip_node(const Call& call) {
  const double high = call.scalar("max", INFINITY, 2);
  return clip(call[0], std::min(call.scalar("min", -INFINITY, 1), high), high);
}

Tensor modulo(const Call& call) {
  const bool follows_dividend = call.integer("fmod", 0) != 0;
  return combine_constants(call[0], call[1], call[0].kind, [&](double a, double b) {
    return follows_dividend ? std::fmod(a, b) : a - b * std::floor(a / b);
  });
}

Tensor where(const Call& call) {
  const auto kept_if = [&](bool wanted, const Tensor& x) {
    return combine_constants(call[0], x, x.kind,
                             [=](double condition, double value) { return (condition != 0) == wanted ? value : 0; });
  };
  return kept_if(true, call[1]) + kept_if(false, call[2]);
}

Tensor cumulative_sum(const Call& call) {
  const Tensor& x = call[0];
  const Shape axes = integers_in(call[1]);
  if (axes.size() != 1) throw Unsupported("needs one axis");
  const int64_t axis = call.axis(axes[0]), length = x.shape[axis],
                inner = product_of(std::span(x.shape).subspan(axis + 1));
  const bool is_exclusive = call.integer("exclusive", 0) != 0, is_reversed = call.integer("reverse", 0) != 0;
  return derived(x, x.shape, x.kind, [=](const Numbers& numbers) {
    Numbers sums(numbers.size());
    for (int64_t count = 0; count < std::ssize(sums); ++count) {
      const int64_t i = is_reversed ? std::ssize(sums) - 1 - count : count,
                    before = is_reversed ? i + inner : i - inner;
      sums[i] = is_exclusive ? 0 : numbers[i];
      if (count / inner % length > 0) sums[i] += sums[before] + (is_exclusive ? numbers[before] : 0);
    }
    return sums;
  });
}

// Before operator set 13, a softmax went over all axes from the given one on.
Tensor softmax_node(const Call& call, bool is_logarithm) {
  const bool is_old = call.file().operator_set() < 13;
  int64_t axis = call.axis(call.integer("axis", is_old ? 1 : -1));
  Tensor x = call[0];
  if (is_old && axis < x.rank() - 1) {
    x = reshape(x, {product_of(std::span(x.shape).first(axis)), product_of(std::span(x.shape).subspan(axis))});
    axis = 1;
  }
  if (!is_logarithm) return reshape(softmax(x, axis), call[0].shape);
  const Tensor shifted = x - largest(x, {axis});
  return reshape(shifted - log(sum(exp(shifted), {axis})), call[0].shape);
}

Operator each(Tensor (*function)(const Tensor&)) {
  return [=](const Call& call) { return function(call[0]); };
}

template <class Function>
Operator folding(Function function) {
  return [=](const Call& call) {
    const std::vector<Tensor> inputs = call.inputs();
    return std::accumulate(inputs.begin() + 1, inputs.end(), inputs.at(0), function);
  };
}

Operator reduction(Tensor (*reduce)(const Tensor&, const Shape&)) {
  return [=](const Call& call) {
    Shape axes = vector_of(call.integers("axes", {}, 1), [&](int64_t axis) { return call.axis(axis); });
    if (axes.empty() && call.integer("noop_with_empty_axes", 0) == 0) axes = counting(call[0].rank());
    std::ranges::sort(axes);
    if (std::ranges::adjacent_find(axes) != axes.end()) throw Unsupported("has an axis twice");
    if (call[0].size() == 0) throw Unsupported("has an empty tensor");
    return reshape(reduce(call[0], axes), call.result_shape());
  };
}

// These serve only the exporters' shape arithmetic and tables.
Operator on_a_constant(double (*function)(double)) {
  return [=](const Call& call) { return map_constant(call[0], call[0].kind, function); };
}

template <class Function>
Operator comparing_constants(Function function) {
  return [=](const Call& call) { return combine_constants(call[0], call[1], Kind::kBool, function); };
}

}  // namespace

Operators math_operators() {
  using T = const Tensor&;
  return {
      {"Add", folding(std::plus())},
      {"Sum", folding(std::plus())},
      {"Sub", folding(std::minus())},
      {"Mul", folding(std::multiplies())},
      {"Div", folding(std::divides())},
      {"Max", folding([](T a, T b) { return max(a, b); })},
      {"Min", folding([](T a, T b) { return -max(-a, -b); })},
      {"Pow", power},
      {"Abs", each(magnitude)},
      {"Neg", each([](T x) { return -x; })},
      {"Reciprocal", each([](T x) { return pow(x, -1); })},
      {"Sqrt", each([](T x) { return pow(x, 0.5); })},
      {"Exp", each(exp)},
      {"Log", each(log)},
      {"Erf", each(erf)},

      {"Clip", clip_node},
      {"Elu",
       [](const Call& call) { return relu(call[0]) + call.number("alpha", 1) * (exp(negative_part(call[0])) + -1); }},
      {"Gelu", gelu},
      {"HardSigmoid",
       [](const Call& call) { return clip(call.number("alpha", 0.2) * call[0] + call.number("beta", 0.5), 0, 1); }},
      {"HardSwish", each([](T x) { return apply(Activation::kHardSwish, x); })},
      {"LeakyRelu",
       [](const Call& call) { return relu(call[0]) + call.number("alpha", 0.01) * negative_part(call[0]); }},
      {"Mish", each(mish)},
      {"PRelu", [](const Call& call) { return relu(call[0]) + call[1] * negative_part(call[0]); }},
      {"Relu", each(relu)},
      {"Sigmoid", each([](T x) { return apply(Activation::kSigmoid, x); })},
      {"Softplus", each(softplus)},
      {"Swish",
       [](const Call& call) { return call[0] * apply(Activation::kSigmoid, call.number("alpha", 1) * call[0]); }},
      {"Tanh", each(tanh)},
      {"Softmax", [](const Call& call) { return softmax_node(call, false); }},
      {"LogSoftmax", [](const Call& call) { return softmax_node(call, true); }},

      {"ReduceMean", reduction(mean)},
      {"ReduceSum", reduction(sum)},
      {"ReduceMax", reduction(largest)},
      {"ReduceMin", reduction([](T x, const Shape& axes) { return -largest(-x, axes); })},
      {"ReduceL2", reduction([](T x, const Shape& axes) { return pow(sum(pow(x, 2), axes), 0.5); })},

      {"ReduceProd", reduction([](T x, const Shape& axes) {
         return reduce_constant(x, axes, 1, [](double a, double b) { return a * b; });
       })},
      {"CumSum", cumulative_sum},
      {"Mod", modulo},
      {"Where", where},
      {"Ceil", on_a_constant([](double x) { return std::ceil(x); })},
      {"Floor", on_a_constant([](double x) { return std::floor(x); })},
      {"Cos", on_a_constant([](double x) { return std::cos(x); })},
      {"Sin", on_a_constant([](double x) { return std::sin(x); })},
      {"Not", on_a_constant([](double x) { return x == 0 ? 1.0 : 0; })},
      {"And", comparing_constants(std::logical_and<bool>())},
      {"Or", comparing_constants(std::logical_or<bool>())},
      {"Equal", comparing_constants(std::equal_to())},
      {"Greater", comparing_constants(std::greater())},
      {"GreaterOrEqual", comparing_constants(std::greater_equal())},
      {"Less", comparing_constants(std::less())},
      {"LessOrEqual", comparing_constants(std::less_equal())},
  };
}

}  // namespace cnnbench::importer
