#include "models/layers.h"

#include <cmath>

namespace cnnbench {
namespace {

using Role = Parameter::Role;

// The deviation of a standard normal that is cut at two deviations.
constexpr float kTruncatedDeviation = 0.87962566F;

Window whole_picture(const TensorType& x) { return {x, {x.shape[1], x.shape[2]}, 1, Padding::kValid}; }

Value convolve(const Scope& layer, Value x, const ConvolutionShape& shape, float deviation) {
  const Value kernel = layer.parameter("kernel", shape.filter_shape(), Role::kWeight, {.deviation = deviation});
  return layer.apply(Convolution{shape}, {x, kernel});
}

Value add_bias(const Scope& layer, Value x) {
  return layer.apply(BiasAdd{}, {x, layer.parameter("bias", {layer.channels(x)}, Role::kWeight, {})});
}

Value dense(const Scope& layer, Value x, int64_t channels, float gain) {
  const ConvolutionShape shape{whole_picture(layer.graph().type(x)), layer.channels(x), channels, 1, true};
  return add_bias(layer, convolve(layer, x, shape, std::sqrt(gain / shape.fan_in())));
}

}  // namespace

Scope Scope::operator/(std::string_view name) const {
  Scope inner = *this;
  inner.path_.append(path_.empty() ? "" : "/").append(name);
  return inner;
}

Value Scope::parameter(std::string_view name, const Shape& shape, Role role, Parameter::Start start) const {
  const std::string full_name = (*this / name).path();
  const Value value = graph().load(full_name, {DType::kF32, shape});
  draft_->network.parameters.push_back({full_name, shape, role, start, value});
  return value;
}

Value conv(const Scope& layer, Value x, const ConvOptions& options) {
  const Window window(layer.graph().type(x), options.kernel, options.stride, options.padding);
  const ConvolutionShape shape{window, layer.channels(x), options.channels};
  return convolve(layer, x, shape, std::sqrt(1.0F / shape.fan_in()) / kTruncatedDeviation);
}

Value batch_norm(const Scope& layer, Value x, const NormOptions& options) {
  const Shape shape{layer.channels(x)};
  const Value gamma = layer.parameter("gamma", shape, Role::kNormScale, {.mean = 1});
  const Value beta = layer.parameter("beta", shape, Role::kNormScale, {});
  const Value moving_mean = layer.parameter("moving_mean", shape, Role::kStatistic, {});
  const Value moving_variance = layer.parameter("moving_variance", shape, Role::kStatistic, {.mean = 1});

  const Values outputs = layer.graph().add(layer.path(), BatchNorm{options.epsilon}, {x, gamma, beta});
  layer.draft().statistics_updates.push_back({.op = UpdateMovingStatistics{options.decay, layer.graph().type(x).rows()},
                                              .inputs = {moving_mean, moving_variance, outputs[1], outputs[2]},
                                              .layer = layer.path()});
  return outputs[0];
}

Value relu(const Scope& layer, Value x) { return layer.apply(Activate{Activation::kRelu}, {x}); }

Value conv_bn(const Scope& layer, Value x, const ConvOptions& options) {
  return batch_norm(layer, conv(layer, x, options));
}

Value conv_bn_relu(const Scope& layer, Value x, const ConvOptions& options) {
  return relu(layer, conv_bn(layer, x, options));
}

Value max_pool(const Scope& layer, Value x, const PoolOptions& options) {
  return layer.apply(MaxPool{{layer.graph().type(x), options.kernel, options.stride, options.padding}}, {x});
}

Value global_average_pool(const Scope& layer, Value x) {
  return layer.apply(AveragePool{whole_picture(layer.graph().type(x))}, {x});
}

Value dense_relu(const Scope& layer, Value x, int64_t channels) { return relu(layer, dense(layer, x, channels, 2)); }

Value logits(const Scope& layer, Value x, int64_t classes) { return dense(layer, x, classes, 1); }

}  // namespace cnnbench
