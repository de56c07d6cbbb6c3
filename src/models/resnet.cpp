#include <array>

#include <fmt/format.h>

#include "models/model.h"

// He et al. 2015, "Deep Residual Learning for Image Recognition", table 1.
namespace cnnbench {
namespace {

using Blocks = std::array<int, 4>;  // In each stage.
constexpr Blocks k50{3, 4, 6, 3};
constexpr Blocks k101{3, 4, 23, 3};
constexpr Blocks k152{3, 8, 36, 3};

// Version 1 halves the picture in a block's first convolution, and version 1.5 in its 3x3 one.
enum class Version { k1, k1Point5 };

Value bottleneck(const Scope& block, Value x, int64_t width, int64_t stride, Version version) {
  Value shortcut = x;
  if (block.channels(x) != 4 * width) shortcut = conv_bn(block / "shortcut", x, {4 * width, 1, stride});
  x = conv_bn_relu(block / "a", x, {.channels = width, .kernel = 1, .stride = version == Version::k1 ? stride : 1});
  x = conv_bn_relu(block / "b", x, {width, 3, version == Version::k1 ? 1 : stride, Padding::kSymmetric});
  x = conv_bn(block / "c", x, {.channels = 4 * width, .kernel = 1});
  return relu(block, block.apply(Add{}, {x, shortcut}));
}

Value resnet(const Scope& net, Value x, const Blocks& blocks, Version version) {
  x = conv_bn_relu(net / "conv1", x, {.channels = 64, .kernel = 7, .stride = 2, .padding = Padding::kSymmetric});
  x = max_pool(net / "pool1", x, {.kernel = 3, .stride = 2, .padding = Padding::kSame});
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 0; block < blocks[stage]; ++block) {
      const int64_t stride = stage > 0 && block == 0 ? 2 : 1;
      x = bottleneck(net / fmt::format("conv{}/block{}", stage + 2, block + 1), x, 64 << stage, stride, version);
    }
  }
  return global_average_pool(net / "pool5", x);
}

Model model(std::string name, int64_t batch, const Blocks& blocks, Version version) {
  const auto features = [=](const Scope& net, Value images) { return resnet(net, images, blocks, version); };
  return {std::move(name), "imagenet", 224, batch, DefaultSchedule::kResNet, features};
}

}  // namespace

std::vector<Model> resnet_models() {
  return {
      model("resnet50", 64, k50, Version::k1),
      model("resnet50_v1.5", 64, k50, Version::k1Point5),
      model("resnet101", 32, k101, Version::k1),
      model("resnet152", 32, k152, Version::k1),
  };
}

}  // namespace cnnbench
