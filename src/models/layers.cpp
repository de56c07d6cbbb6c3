#include "models/layers.h"

#include <cmath>

namespace cnnbench {
namespace {

using Role = Parameter::Role;

// The standard deviation of a standard normal distribution that is truncated to [-2, 2].
constexpr float kTruncatedDeviation = 0.87962566F;

Window whole_picture(const TensorType& x) { return {x, {x.shape[1], x.shape[2]}, 1, Padding::kValid}; }

Value convolve(const Scope& layer, Value x, const ConvolutionShape& shape, float deviation) {
  const Value kernel = layer.parameter("kernel", shape.filter_shape(), Role::kWeight, {.deviation = deviation});
  return layer.apply(Convolution{shape}, {x, kernel});
}

Value add_bias(const Scope& layer, Value x, float start) {
  return layer.apply(BiasAdd{}, {x, layer.parameter("bias", {layer.channels(x)}, Role::kWeight, {.mean = start})});
}

Value dense(const Scope& layer, Value x, int64_t channels, float gain, const StartOptions& start) {
  const ConvolutionShape shape{whole_picture(layer.graph().type(x)), layer.channels(x), channels, 1, true};
  return add_bias(layer, convolve(layer, x, shape, start.deviation.value_or(std::sqrt(gain / shape.fan_in()))),
                  start.bias);
}

bool is_inference(const Scope& layer) { return layer.draft().options.phase == Phase::kInference; }

}  // namespace

Scope Scope::operator/(std::string_view name) const {
  Scope inner = *this;
  inner.path_.append(path_.empty() ? "" : "/").append(name);
  return inner;
}

Value Scope::parameter(std::string_view name, const Shape& shape, Role role, Parameter::Start start,
                       bool is_frozen) const {
  std::vector<Parameter>& parameters = draft_->network.parameters;
  const std::string full_name = (*this / name).path();
  is_frozen = is_frozen || std::ssize(parameters) < draft_->options.frozen_parameters;
  const Value value = graph().load(full_name, {DType::kF32, shape}, is_frozen || is_inference(*this));
  parameters.push_back({full_name, shape, role, start, value, is_frozen});
  return value;
}

Value Scope::constant(std::string_view name, const TensorType& type, std::function<std::vector<float>()> values) const {
  const std::string full_name = (*this / name).path();
  const Value value = graph().load(full_name, type, true);
  draft_->network.parameters.push_back({full_name, type.shape, Role::kFixed, {}, value, false, std::move(values)});
  return value;
}

Value conv(const Scope& layer, Value x, const ConvOptions& options) {
  const Window window(layer.graph().type(x), options.kernel, options.stride, options.padding);
  const ConvolutionShape shape{window, layer.channels(x), options.channels, options.groups};
  return convolve(layer, x, shape,
                  options.start.deviation.value_or(std::sqrt(1.0F / shape.fan_in()) / kTruncatedDeviation));
}

Value batch_norm(const Scope& layer, Value x, const NormOptions& options) {
  const auto parameter = [&](std::string_view name, Role role, float start) {
    return layer.parameter(name, {layer.channels(x)}, role, {start}, layer.draft().options.freezes_norms);
  };
  const Value gamma = parameter("gamma", options.scale ? Role::kNormScale : Role::kFixed, 1);
  const Value beta = parameter("beta", Role::kNormScale, 0);
  const Value moving_mean = parameter("moving_mean", Role::kStatistic, 0);
  const Value moving_variance = parameter("moving_variance", Role::kStatistic, 1);

  if (layer.graph().is_constant(moving_mean))
    return layer.apply(BatchNormInference{options.epsilon}, {x, gamma, beta, moving_mean, moving_variance});

  const Values outputs = layer.graph().add(layer.path(), BatchNorm{options.epsilon}, {x, gamma, beta});
  layer.draft().statistics_updates.push_back({.op = UpdateMovingStatistics{options.decay, layer.graph().type(x).rows()},
                                              .inputs = {moving_mean, moving_variance, outputs[1], outputs[2]},
                                              .layer = layer.path()});
  return outputs[0];
}

Value layer_norm(const Scope& layer, Value x) {
  const Shape shape{layer.channels(x)};
  const Value gamma = layer.parameter("gamma", shape, Role::kNormScale, {.mean = 1});
  return layer.apply(LayerNorm{1e-6F}, {x, gamma, layer.parameter("beta", shape, Role::kNormScale, {})});
}

Value activate(const Scope& layer, Value x, Activation activation) {
  return activation == Activation::kNone ? x : layer.apply(Activate{activation}, {x});
}

Value relu(const Scope& layer, Value x) { return activate(layer, x, Activation::kRelu); }

Value conv_bias(const Scope& layer, Value x, const ConvOptions& options) {
  return add_bias(layer, conv(layer, x, options), options.start.bias);
}

Value conv_relu(const Scope& layer, Value x, const ConvOptions& options) {
  return relu(layer, conv_bias(layer, x, options));
}

Value conv_bn(const Scope& layer, Value x, const ConvOptions& options, const NormOptions& norm) {
  return batch_norm(layer, conv(layer, x, options), norm);
}

Value conv_bn_relu(const Scope& layer, Value x, const ConvOptions& options, const NormOptions& norm) {
  return bn_relu(layer, conv(layer, x, options), norm);
}

Value bn_relu(const Scope& layer, Value x, const NormOptions& options) {
  return relu(layer, batch_norm(layer, x, options));
}

Value average_pool(const Scope& layer, Value x, const PoolOptions& options) {
  return layer.apply(AveragePool{{layer.graph().type(x), options.kernel, options.stride, options.padding}}, {x});
}

Value max_pool(const Scope& layer, Value x, const PoolOptions& options) {
  return layer.apply(MaxPool{{layer.graph().type(x), options.kernel, options.stride, options.padding}}, {x});
}

Value global_average_pool(const Scope& layer, Value x) {
  return layer.apply(AveragePool{whole_picture(layer.graph().type(x))}, {x});
}

Value dropout(const Scope& layer, Value x, float keep) {
  const std::optional<Random>& random = layer.draft().options.dropout;
  if (is_inference(layer) || !random) return x;
  return layer.apply(Dropout{keep, *random / layer.path()}, {x, layer.graph().load(kPosition, {DType::kI64, {}})});
}

Value drop_path(const Scope& layer, Value branch) {
  if (layer.draft().options.drop_path == 0) return branch;
  const Value result = dropout(layer, branch, 1);
  if (result != branch) std::get<Dropout>(layer.graph().nodes().back().op).drops_examples = true;
  return result;
}

Value reshape(const Scope& layer, Value x, int64_t tokens, int64_t channels) {
  return layer.apply(View{0, {layer.graph().type(x).shape[0], 1, tokens, channels}}, {x});
}

Value linear(const Scope& layer, Value x, int64_t channels) {
  return conv_bias(layer, x, {.channels = channels, .kernel = 1, .start = kTransformerStart});
}

Value dense_bias(const Scope& layer, Value x, int64_t channels, const StartOptions& start) {
  return dense(layer, x, channels, 1, start);
}

Value dense_relu(const Scope& layer, Value x, int64_t channels, const StartOptions& start) {
  return relu(layer, dense(layer, x, channels, 2, start));
}

Value last_layer(const Scope& net, Value x) {
  const NetworkOptions& options = net.draft().options;
  return dense_bias(net / kLastLayer, x, options.classes,
                    options.zeroes_last_layer ? StartOptions{.deviation = 0} : StartOptions());
}

}  // namespace cnnbench
