#include <cmath>

#include <fmt/format.h>

#include "models/model.h"

// Huang et al. 2016, "Densely Connected Convolutional Networks". Transitions keep the width, as in the paper; those
// of tf_cnn_benchmarks narrow it by mistake.
namespace cnnbench {
namespace {

Value bn_relu_conv(const Scope& layer, Value x, int64_t channels, int64_t kernel) {
  const float deviation = std::sqrt(2.0F / (kernel * kernel * channels));
  return conv_bias(layer, bn_relu(layer, x), {.channels = channels, .kernel = kernel, .start = {deviation}});
}

Model densenet(int depth, int growth) {
  const auto features = [=](const Scope& net, Value x) {
    x = conv_bias(net / "conv1", x, {16, 3});
    for (int block = 1; block <= 3; ++block) {
      for (int number = 1; number <= (depth - 4) / 3; ++number) {
        const Scope layer = net.numbered("block", block).numbered("layer", number);
        x = layer.apply(Concat{}, {x, bn_relu_conv(layer, x, growth, 3)});
      }
      const Scope transition = net.numbered("transition", block);
      if (block < 3) x = average_pool(transition, bn_relu_conv(transition, x, net.channels(x), 1), {2, 2});
    }
    return global_average_pool(net / "pool", bn_relu(net / "postactivation", x));
  };
  return {fmt::format("densenet{}_k{}", depth, growth), "cifar10", 32, 64, DefaultSchedule::kDenseNet, features};
}

}  // namespace

std::vector<Model> densenet_models() { return {densenet(40, 12), densenet(100, 12), densenet(100, 24)}; }

}  // namespace cnnbench
