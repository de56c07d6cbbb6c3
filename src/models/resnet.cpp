#include <array>

#include "models/model.h"

// He et al. 2015, "Deep Residual Learning for Image Recognition", table 1. Version 2 is from their "Identity Mappings
// in Deep Residual Networks" (2016).
namespace cnnbench {
namespace {

using enum Padding;

using Depths = std::array<int, 4>;  // The number of blocks in each stage.
constexpr Depths k18{2, 2, 2, 2};
constexpr Depths k50{3, 4, 6, 3};  // With basic blocks, this is ResNet-34.
constexpr Depths k101{3, 4, 23, 3};
constexpr Depths k152{3, 8, 36, 3};

using Block = Value (*)(const Scope& block, Value x, int64_t width, int64_t stride);

Value add_shortcut(const Scope& block, Value x, int64_t channels, int64_t stride, const Model::Features& main_path) {
  const Value shortcut = block.channels(x) == channels ? x : conv_bn(block / "shortcut", x, {channels, 1, stride});
  return relu(block, block.apply(Add{}, {drop_path(block, main_path(block, x)), shortcut}));
}

Value basic(const Scope& block, Value input, int64_t width, int64_t stride) {
  return add_shortcut(block, input, width, stride, [&](const Scope&, Value x) {
    return conv_bn(block / "b", conv_bn_relu(block / "a", x, {width, 3, stride, kSymmetric}), {width, 3});
  });
}

// ResNeXt and Wide ResNet make the inner layers `widening` times as wide.
Value bottleneck(const Scope& block, Value input, int64_t width, int64_t first_stride, int64_t second_stride,
                 int64_t widening = 1, int64_t groups = 1) {
  return add_shortcut(block, input, 4 * width, first_stride * second_stride, [&](const Scope&, Value x) {
    x = conv_bn_relu(block / "a", x, {.channels = widening * width, .kernel = 1, .stride = first_stride});
    x = conv_bn_relu(block / "b", x, {widening * width, 3, second_stride, kSymmetric, groups});
    return conv_bn(block / "c", x, {.channels = 4 * width, .kernel = 1});
  });
}

// Version 1 downsamples in a block's first convolution, and version 1.5 in its 3x3 convolution.
Value v1(const Scope& block, Value x, int64_t width, int64_t stride) { return bottleneck(block, x, width, stride, 1); }
Value v1_5(const Scope& block, Value x, int64_t width, int64_t stride) {
  return bottleneck(block, x, width, 1, stride);
}

// Xie et al. 2017, "Aggregated Residual Transformations", and Zagoruyko and Komodakis 2016, "Wide Residual Networks".
template <int kWidening, int kGroups>
Value widened(const Scope& block, Value x, int64_t width, int64_t stride) {
  return bottleneck(block, x, width, 1, stride, kWidening, kGroups);
}

Value v2(const Scope& block, Value input, int64_t width, int64_t stride) {
  Value x = bn_relu(block / "preactivation", input, kUnscaledNorm);
  const Value shortcut =
      block.channels(input) == 4 * width ? input : conv(block / "shortcut", x, {4 * width, 1, stride});
  x = conv_bn_relu(block / "b", conv_bn_relu(block / "a", x, {width, 1, stride}), {width, 3});
  return block.apply(Add{}, {drop_path(block, conv(block / "c", x, {4 * width, 1})), shortcut});
}

Model::Features resnet(const Depths& depths, Block block, Padding pool_padding) {
  return [=](const Scope& net, Value x) {
    x = conv_bn_relu(net / "conv1", x, {.channels = 64, .kernel = 7, .stride = 2, .padding = kSymmetric});
    x = max_pool(net / "pool1", x, {.kernel = 3, .stride = 2, .padding = pool_padding});
    for (int stage = 0; stage < 4; ++stage) {
      for (int number = 1; number <= depths[stage]; ++number) {
        x = block(net.numbered("conv", stage + 2).numbered("block", number), x, 64 << stage,
                  stage > 0 && number == 1 ? 2 : 1);
      }
    }
    if (block == v2) x = bn_relu(net / "postactivation", x, kUnscaledNorm);
    return global_average_pool(net / "pool5", x);
  };
}

Model original(std::string name, int64_t batch, const Depths& depths, Block block) {
  return {std::move(name), "imagenet", 224, batch, DefaultSchedule::kResNet, resnet(depths, block, kSame)};
}

Model torchvision(std::string name, int64_t batch, const Depths& depths, Block block) {
  return {std::move(name), "imagenet", 224, batch, DefaultSchedule::kResNet, resnet(depths, block, kSymmetric), true};
}

}  // namespace

std::vector<Model> resnet_models() {
  return {
      original("resnet50", 64, k50, v1),
      original("resnet50_v1.5", 64, k50, v1_5),
      original("resnet50_v2", 64, k50, v2),
      original("resnet101", 32, k101, v1),
      original("resnet101_v2", 32, k101, v2),
      original("resnet152", 32, k152, v1),
      original("resnet152_v2", 32, k152, v2),
      torchvision("resnet18_torch", 64, k18, basic),
      torchvision("resnet34_torch", 64, k50, basic),
      torchvision("resnet50_torch", 64, k50, v1_5),
      torchvision("resnet101_torch", 32, k101, v1_5),
      torchvision("resnet152_torch", 32, k152, v1_5),
      torchvision("resnext50_32x4d", 64, k50, widened<2, 32>),
      torchvision("resnext101_32x8d", 32, k101, widened<4, 32>),
      torchvision("wide_resnet50_2", 32, k50, widened<2, 1>),
  };
}

}  // namespace cnnbench
