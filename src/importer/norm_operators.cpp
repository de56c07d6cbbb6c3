#include <algorithm>

#include "base/lists.h"
#include "importer/call.h"

// The operators that normalise a tensor. In ONNX, the channels are its second axis.
namespace cnnbench::importer {
namespace {

int64_t channels_of(const Tensor& x) {
  if (x.rank() < 2) throw Unsupported("needs an input with channels");
  return x.shape[1];
}

// Gives a vector the shape that broadcasts it along the channels of x.
Tensor along_channels(const Tensor& vector, const Tensor& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = channels_of(x);
  return reshape(vector, shape);
}

double epsilon_of(const Call& call) { return call.number("epsilon", 1e-5); }

Shape axes_from(const Call& call) {
  const int64_t first = call.axis(call.integer("axis", -1));
  return sequence(first, call[0].rank() - first);
}

// The run's phase decides which statistics it uses, whichever the file was exported with.
Tensor batch_norm_layer(const Call& call) {
  Context& context = call.context();
  const Tensor& x = call[0];
  const Shape axes = with_last(x.axes_in_memory(), 1);
  const Value input = with_channels(x, converted(context, arranged(x, axes), context.activation_type()), x.shape[1]);
  const NormOptions options{call.number("momentum", 0.9), static_cast<float>(epsilon_of(call))};
  const Value y = batch_norm(context.claim("gamma"), input, options);
  for (int number = 1; Parameter& parameter : std::span(context.net.draft().network.parameters).last(4)) {
    const Tensor vector = reshape(call[number++], parameter.shape);
    if (vector.constant) parameter.values = [read = vector.constant->read] { return *read(); };
  }
  return computed(x, y, x.shape, axes);
}

// Exporters also use this operator to standardise weights.
Tensor batch_normalization(const Call& call) {
  const Tensor& x = call[0];
  const auto vector = [&](int input) { return along_channels(call[input], x); };
  if (channels_of(x) > 0 && x.is_per_picture &&
      std::ranges::all_of(sequence(1, 4), [&](int input) { return call[input].constant.has_value(); }))
    return batch_norm_layer(call);
  if (call.integer("training_mode", 0) == 0)
    return (x - vector(3)) * (vector(1) * pow(vector(4) + epsilon_of(call), -0.5)) + vector(2);
  if (x.is_per_picture) throw Unsupported("needs constants as its scale, shift and statistics");
  Shape axes = counting(x.rank());
  std::erase(axes, 1);
  return normalise(x, axes, epsilon_of(call)) * vector(1) + vector(2);
}

// Normalises over all but the first two axes of `grouped`. That is a reshaped x, which keeps the layout of x if the
// last axes are split where its runs in memory end.
Tensor normalise_groups(const Call& call, const Tensor& grouped) {
  Shape shape = grouped.shape;
  if (const auto runs = grouped.size() > 0 ? grouped.order.runs_by_axis(shape) : std::nullopt) {
    shape.resize(2);
    for (const auto& run : *runs | std::views::drop(2) | std::views::join) shape.push_back(run.length);
  }
  const Tensor& x = call[0];
  const Tensor y = normalise(reshape(grouped, shape), sequence(2, std::ssize(shape) - 2), epsilon_of(call));
  return reshape(y, x.shape) * along_channels(call[1], x) + along_channels(call[2], x);
}

Tensor instance_normalization(const Call& call) {
  channels_of(call[0]);
  return normalise_groups(call, call[0]);
}

Tensor group_normalization(const Call& call) {
  const Tensor& x = call[0];
  const int64_t groups = call.integer("num_groups", 1);
  if (channels_of(x) % groups != 0) throw Unsupported("has channels that do not divide into its groups");
  return normalise_groups(call, reshape(x, {x.shape[0], groups, product_of(std::span(x.shape).subspan(1)) / groups}));
}

Tensor layer_normalization(const Call& call) {
  const Tensor y = normalise(call[0], axes_from(call), epsilon_of(call)) * call[1];
  return call.has(2) ? y + call[2] : y;
}

Tensor rms_normalization(const Call& call) {
  return call[0] * pow(mean(pow(call[0], 2), axes_from(call)) + epsilon_of(call), -0.5) * call[1];
}

Tensor local_response_normalization(const Call& call) {
  constexpr int64_t kWidest = 63;
  const int64_t size = call.integer("size", 1), channels = channels_of(call[0]);
  if (size > kWidest) throw Unsupported("has a size above {}", kWidest);
  const Tensor squares = pad_with_zeros(pow(call[0], 2), 1, (size - 1) / 2, size / 2);
  Tensor sums = take(squares, 1, counting(channels));
  for (int64_t first = 1; first < size; ++first) sums = sums + take(squares, 1, sequence(first, channels));
  return call[0] * pow(call.number("alpha", 1e-4) / size * sums + call.number("bias", 1), -call.number("beta", 0.75));
}

}  // namespace

Operators norm_operators() {
  return {{"BatchNormalization", batch_normalization},
          {"GroupNormalization", group_normalization},
          {"InstanceNormalization", instance_normalization},
          {"LayerNormalization", layer_normalization},
          {"LRN", local_response_normalization},
          {"RMSNormalization", rms_normalization}};
}

}  // namespace cnnbench::importer
