#include "importer/patterns.h"

#include <algorithm>
#include <cmath>

#include "importer/arithmetic.h"

namespace cnnbench::importer {
namespace {

// They lie close together where activations bend. The tiny ones show an added epsilon, and the huge ones a far limit.
constexpr auto kProbes = [] {
  std::array<double, Trace::kPoints> probes{0, 1, 1e-6, 1e-3, 12, 30, 1e3, 1e6};
  constexpr int kPositive = Trace::kPoints / 2;
  for (int i = 8; i <= kPositive; ++i) probes[i] = 0.37 * (i - 7);
  for (int i = 1; i <= kPositive; ++i) probes[kPositive + i] = -probes[i];
  return probes;
}();
constexpr size_t kAtZero = 0, kAtOne = 1;

// Only the rounding of a file's constants to fp32 may differ.
template <class Function>
bool follows(const Trace& trace, Function function) {
  return std::ranges::equal(kProbes, trace.values, [&](double x, double y) {
    const double expected = function(x);
    return std::isnan(expected) || std::abs(y - expected) <= 2e-6 * (std::min(std::abs(x), 1.0) + std::abs(expected));
  });
}

// The oldest source comes first, and x itself last.
std::vector<Trace> traces_of(const Tensor& x) {
  constexpr size_t kLongestChain = 16;
  if (x.constant) return {};
  std::vector<Trace> traces(x.traces.end() - std::min(x.traces.size(), kLongestChain), x.traces.end());
  traces.push_back({x.value, kProbes});
  return traces;
}

Tensor recognise_activation(Tensor y) {
  using enum Activation;
  for (const Trace& trace : y.traces) {
    for (const Activation activation : {kRelu, kRelu6, kGelu, kSilu, kHardSwish, kSigmoid, kHardSigmoid}) {
      if (!follows(trace, [&](double x) { return value_at(activation, x); })) continue;
      y.value = y.context->apply(Activate{activation}, {trace.source});
      return y;
    }
  }
  return y;
}

Tensor source_of(Tensor x, const Trace& trace) {
  x.value = trace.source;
  x.traces.clear();
  return x;
}

struct Scaled {
  Tensor tensor;
  double factor;
};

Scaled unscaled(const Tensor& x) {
  for (const Trace& trace : traces_of(x)) {
    const double factor = trace.values[kAtOne];
    if (std::isnormal(factor) && follows(trace, [&](double probe) { return factor * probe; }))
      return {source_of(x, trace), factor};
  }
  return {x, 1};
}

const Moment* moment_of(const Tensor& x, Moment::Stage stage) {
  const auto found = x.context->moments.find(x.value);
  const bool fits =
      found != x.context->moments.end() && found->second.stage == stage && x.is_same_as(found->second.result);
  return fits ? &found->second : nullptr;
}

Value neutral_vector(Context& context, std::string_view name, int64_t size, float number) {
  const Value value = context.claim(name).constant(name, {DType::kF32, {size}}, [=] { return Numbers(size, number); });
  context.neutral.insert(value);
  return value;
}

// A norm over several axes is left to the primitives, unless those lie side by side in memory.
std::optional<Tensor> layer_norm_of(const Tensor& x, const Shape& axes, float epsilon) {
  constexpr int64_t kMostChannels = 1 << 14;
  Context& context = *x.context;
  Shape order = x.axes_in_memory();
  if (axes.size() == 1) order = with_last(order, axes[0]);
  const int64_t channels = product_of(picked(x.shape, axes));
  if (channels > kMostChannels || !std::ranges::is_permutation(axes, std::span(order).last(axes.size())))
    return std::nullopt;
  const Values inputs{with_channels(x, arranged(x, order), channels), neutral_vector(context, "ones", channels, 1),
                      neutral_vector(context, "zeros", channels, 0)};
  return computed(x, context.apply(LayerNorm{epsilon}, inputs), x.shape, order);
}

// Returns the tensor that the three were cut from, or else joins them.
Value joined_for_attention(const Context& context, const Values& parts, const AttentionShape& shape) {
  std::set<Value> wholes;
  for (int64_t first = 0; const Value part : parts) {
    const std::optional<Node> cut = context.writer<Slice>(unviewed(context, part));
    const Slice* slice = cut ? &std::get<Slice>(cut->op) : nullptr;
    const bool fits = cut && slice->first == first && slice->count == shape.width() &&
                      context.graph().type((*cut)[Slice::kX]).channels() == 3 * shape.width();
    wholes.insert(fits ? unviewed(context, (*cut)[Slice::kX]) : Value());
    first += shape.width();
  }
  const bool are_cut = wholes.size() == 1 && !wholes.contains(Value());
  return are_cut ? viewed(context, *wholes.begin(), shape.input_shape()) : context.apply(Concat{}, parts);
}

}  // namespace

double value_at(Activation activation, double x) {
  return with_function(activation, [&](auto function) { return function(x); });
}

Tensor with_traces(Tensor y, const std::function<double(double)>& function, const Tensor& x) {
  y.traces = y.order == x.order ? traces_of(x) : std::vector<Trace>();
  for (Trace& trace : y.traces) std::ranges::transform(trace.values, trace.values.begin(), function);
  return recognise_activation(std::move(y));
}

Tensor with_traces(Tensor y, const Binary& function, const Tensor& a, const Tensor& b) {
  if (a.shape != b.shape || a.order != y.order || b.order != y.order) return y;
  const std::vector<Trace> others = traces_of(b);
  for (Trace& trace : traces_of(a)) {
    const auto other = std::ranges::find(others, trace.source, &Trace::source);
    if (other == others.end()) continue;
    std::ranges::transform(trace.values, other->values, trace.values.begin(), function);
    y.traces.push_back(trace);
  }
  return recognise_activation(std::move(y));
}

void note_mean(const Tensor& x, const Shape& axes, const Tensor& result) {
  Moment moment{Moment::kMean, x, axes, result};
  for (const Trace& trace : traces_of(x)) {
    const Moment* centred = moment_of(source_of(x, trace), Moment::kCentred);
    if (centred && centred->axes == axes && follows(trace, [](double probe) { return probe * probe; }))
      moment = {Moment::kVariance, centred->of, axes, result};
  }
  x.context->moments.insert({result.value, moment});
}

void note_centring(Binary::Function function, const Tensor& a, const Tensor& b, const Tensor& result) {
  const auto [subtracted, factor] = unscaled(b);
  const Moment* mean = moment_of(subtracted, Moment::kMean);
  if (function == Binary::Function::kAdd && factor == -1 && mean && a.is_same_as(mean->of))
    a.context->moments.insert({result.value, {Moment::kCentred, a, mean->axes, result}});
}

std::optional<Tensor> as_layer_norm(Binary::Function function, const Tensor& a, const Tensor& b) {
  const Moment* centred = moment_of(a, Moment::kCentred);
  if (function != Binary::Function::kMultiply || !centred) return std::nullopt;
  for (const Trace& trace : traces_of(b)) {
    const Moment* variance = moment_of(source_of(b, trace), Moment::kVariance);
    const double epsilon = std::pow(trace.values[kAtZero], -2);
    if (variance && variance->of.is_same_as(centred->of) && variance->axes == centred->axes && std::isnormal(epsilon) &&
        follows(trace, [&](double probe) { return probe < 0 ? NAN : 1 / std::sqrt(probe + epsilon); }))
      return layer_norm_of(centred->of, centred->axes, epsilon);
  }
  return std::nullopt;
}

std::optional<Value> into_layer_norm(Context& context, Binary::Function function, Value x, Value y) {
  std::optional<Node> norm = context.writer<LayerNorm>(x);
  const In place = function == Binary::Function::kAdd ? LayerNorm::kBeta : LayerNorm::kGamma;
  if (!norm || function == Binary::Function::kMax || context.graph().type(y) != context.graph().type((*norm)[place]) ||
      !context.neutral.contains((*norm)[place]) || !context.neutral.contains((*norm)[LayerNorm::kBeta]))
    return std::nullopt;
  norm->inputs[place.index] = y;
  for (Parameter& parameter : context.net.draft().network.parameters | std::views::reverse | std::views::take(1)) {
    if (parameter.value == y && parameter.role == Parameter::Role::kWeight)
      parameter.role = Parameter::Role::kNormScale;
  }
  return context.apply(norm->op, norm->inputs);
}

void note_product(const Tensor& a, const Tensor& b, const Tensor& result) {
  const Scaled left = unscaled(a), right = unscaled(b);
  a.context->scores.insert({result.value, {left.tensor, right.tensor, left.factor * right.factor, false, result}});
}

void note_softmax(const Tensor& x, const Tensor& result) {
  const auto [product, factor] = unscaled(x);
  const auto found = x.context->scores.find(product.value);
  if (found == x.context->scores.end() || found->second.is_softmax || !product.is_same_as(found->second.result)) return;
  const Scores& before = found->second;
  x.context->scores.insert({result.value, {before.left, before.right, before.scale * factor, true, result}});
}

std::optional<Tensor> as_attention(const Tensor& weights, const Tensor& values) {
  const Context& context = *values.context;
  const auto found = context.scores.find(weights.value);
  if (found == context.scores.end() || !found->second.is_softmax || !weights.is_same_as(found->second.result))
    return std::nullopt;
  const Scores scores = found->second;
  const int64_t rank = values.rank();
  if (rank < 3 || scores.left.shape != values.shape || scores.right.rank() != rank) return std::nullopt;
  Shape order = counting(rank);
  const Tensor keys = transpose(scores.right, with_last(order, rank - 2));
  if (keys.shape != values.shape || !keys.is_per_picture || !scores.left.is_per_picture || !values.is_per_picture)
    return std::nullopt;

  const int64_t heads = values.shape[rank - 3], tokens = values.shape[rank - 2], head_size = values.shape[rank - 1];
  const AttentionShape shape{context.groups * values.size() / heads / tokens / head_size, tokens, heads, head_size};
  const double rest = scores.scale / shape.scale();
  std::swap(order[rank - 3], order[rank - 2]);
  Values parts;
  for (const Tensor& part : {std::abs(rest - 1) < 1e-6 ? scores.left : rest * scores.left, keys, values})
    parts.push_back(
        viewed(context, converted(context, arranged(part, order), context.activation_type()), shape.output_shape()));
  return computed(values, context.apply(Attention{shape}, {joined_for_attention(context, parts, shape)}), values.shape,
                  order);
}

}  // namespace cnnbench::importer
