#include <array>
#include <cmath>

#include <fmt/format.h>

#include "models/model.h"

// Huang et al. 2016, "Densely Connected Convolutional Networks". For CIFAR, transitions keep the width, as in the
// paper; those of tf_cnn_benchmarks narrow it by mistake.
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

// DenseNet-BC for ImageNet, from table 1: layers have a bottleneck, and transitions halve the width.
Model densenet_bc(std::string name, std::array<int, 4> depths) {
  constexpr int64_t kGrowth = 32;
  Model model = timm_model(std::move(name), 224, 32, "classifier", [=](const Scope& outer, Value x) {
    const Scope net = outer / "features";
    x = bn_relu(net / "norm0", conv(net / "conv0", x, {2 * kGrowth, 7, 2, Padding::kSymmetric}));
    x = max_pool(net / "pool0", x, {3, 2, Padding::kSymmetric});
    for (int block = 1; block <= 4; ++block) {
      for (int number = 1; number <= depths[block - 1]; ++number) {
        const Scope layer = net.numbered("denseblock", block).numbered("denselayer", number);
        const Value narrow = conv(layer / "conv1", bn_relu(layer / "norm1", x), {4 * kGrowth, 1});
        x = layer.apply(Concat{}, {x, conv(layer / "conv2", bn_relu(layer / "norm2", narrow), {kGrowth, 3})});
      }
      if (block == 4) break;
      const Scope transition = net.numbered("transition", block);
      x = conv(transition / "conv", bn_relu(transition / "norm", x), {net.channels(x) / 2, 1});
      x = average_pool(transition, x, {2, 2});
    }
    return global_average_pool(outer / "pool", bn_relu(net / "norm5", x));
  });
  model.schedule = DefaultSchedule::kResNet;
  return model;
}

}  // namespace

std::vector<Model> densenet_models() {
  return {densenet(40, 12),
          densenet(100, 12),
          densenet(100, 24),
          densenet_bc("densenet121", {6, 12, 24, 16}),
          densenet_bc("densenet169", {6, 12, 32, 32}),
          densenet_bc("densenet201", {6, 12, 48, 32})};
}

}  // namespace cnnbench
