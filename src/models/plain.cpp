#include <array>

#include "models/model.h"

// Each of these networks is a single chain of layers with biases.
namespace cnnbench {
namespace {

using enum Padding;

// This model does almost no arithmetic, so a run measures all the other costs.
Value trivial(const Scope& net, Value x) { return dense_relu(net / "fc2", dense_relu(net / "fc1", x, 1), 4096); }

Value lenet(const Scope& net, Value x) {
  x = max_pool(net / "pool1", conv_relu(net / "conv1", x, {.channels = 32, .kernel = 5}), {.kernel = 2, .stride = 2});
  x = max_pool(net / "pool2", conv_relu(net / "conv2", x, {.channels = 64, .kernel = 5}), {.kernel = 2, .stride = 2});
  return dense_relu(net / "fc3", x, 512);
}

Value dense_pair(const Scope& net, Value x, int64_t first_width) {
  x = dropout(net / "fc6", dense_relu(net / "fc6", x, first_width));
  return dropout(net / "fc7", dense_relu(net / "fc7", x, 4096));
}

// Krizhevsky 2014, "One weird trick for parallelizing convolutional neural networks": no groups and no LRN.
Value alexnet(const Scope& net, Value x) {
  x = max_pool(net / "pool1", conv_relu(net / "conv1", x, {64, 11, 4, kValid}), {3, 2});
  x = max_pool(net / "pool2", conv_relu(net / "conv2", x, {192, 5}), {3, 2});
  x = conv_relu(net / "conv3", x, {384, 3});
  x = conv_relu(net / "conv4", x, {384, 3});
  x = max_pool(net / "pool5", conv_relu(net / "conv5", x, {256, 3}), {3, 2});
  return dense_pair(net, x, 4096);
}

Value cifar_alexnet(const Scope& net, Value x) {
  x = conv_relu(net / "conv1", x, {.channels = 64, .kernel = 5, .start = {.deviation = 0.05F}});
  x = (net / "norm1").apply(Lrn{}, {max_pool(net / "pool1", x, {3, 2, kSame})});
  x = conv_relu(net / "conv2", x, {.channels = 64, .kernel = 5, .start = {.deviation = 0.05F, .bias = 0.1F}});
  x = max_pool(net / "pool2", (net / "norm2").apply(Lrn{}, {x}), {3, 2, kSame});
  x = dense_relu(net / "fc3", x, 384, {.deviation = 0.04F, .bias = 0.1F});
  return dense_relu(net / "fc4", x, 192, {.deviation = 0.04F, .bias = 0.1F});
}

// Sermanet et al. 2013, the fast model.
Value overfeat(const Scope& net, Value x) {
  x = max_pool(net / "pool1", conv_relu(net / "conv1", x, {96, 11, 4, kValid}), {2, 2});
  x = max_pool(net / "pool2", conv_relu(net / "conv2", x, {256, 5, 1, kValid}), {2, 2});
  x = conv_relu(net / "conv3", x, {512, 3});
  x = conv_relu(net / "conv4", x, {1024, 3});
  x = max_pool(net / "pool5", conv_relu(net / "conv5", x, {1024, 3}), {2, 2});
  return dense_pair(net, x, 3072);
}

// Simonyan and Zisserman 2014, table 1.
Model::Features vgg(std::array<int, 5> depths) {
  return [depths](const Scope& net, Value x) {
    constexpr std::array kWidths{64, 128, 256, 512, 512};
    for (int stage = 0; stage < 5; ++stage) {
      for (int layer = 1; layer <= depths[stage]; ++layer) {
        x = conv_relu(net.numbered("conv", stage + 1).numbered("", layer), x, {kWidths[stage], 3});
      }
      x = max_pool(net.numbered("pool", stage + 1), x, {2, 2});
    }
    return dense_pair(net, x, 4096);
  };
}

// Column B of that table as timm has it: with no dropout, and with layers numbered as in PyTorch's Sequential.
Value vgg13(const Scope& net, Value x) {
  const Scope features = net / "features";
  for (int number = 0; const int64_t width : {64, 128, 256, 512, 512}) {
    x = conv_relu(features.numbered("", number), x, {width, 3});
    x = conv_relu(features.numbered("", number + 2), x, {width, 3});
    x = max_pool(features.numbered("", number + 4), x, {2, 2});
    number += 5;
  }
  return dense_relu(net / "pre_logits/fc2", dense_relu(net / "pre_logits/fc1", x, 4096), 4096);
}

// The VGG-16 of Paddle's cluster benchmark, as its TensorFlow program defines it.
Value vgg16_paddle(const Scope& net, Value x) {
  constexpr std::array kDepths{2, 2, 3, 3, 3}, kWidths{64, 128, 256, 512, 512};
  constexpr StartOptions kStart{.deviation = 0.1F};
  for (int stage = 0; stage < 5; ++stage) {
    for (int number = 1; number <= kDepths[stage]; ++number) {
      const Scope layer = net.numbered("conv", stage + 1).numbered("", number);
      x = bn_relu(layer, conv_bias(layer, x, {.channels = kWidths[stage], .kernel = 3, .start = kStart}));
      if (number < kDepths[stage]) x = dropout(layer, x, stage == 0 ? 0.7F : 0.6F);
    }
    x = max_pool(net.numbered("pool", stage + 1), x, {2, 2});
  }
  x = bn_relu(net / "fc6", dense_bias(net / "fc6", dropout(net / "pool5", x), 512, kStart));
  return dense_bias(net / "fc7", dropout(net / "fc6", x), 512, kStart);
}

}  // namespace

std::vector<Model> plain_models() {
  using enum DefaultSchedule;
  return {
      {"trivial", "imagenet", 227, 32, kConstant, trivial},
      {"lenet", "imagenet", 28, 32, kConstant, lenet},
      {"alexnet", "imagenet", 227, 512, kConstant, alexnet},
      {"overfeat", "imagenet", 231, 32, kConstant, overfeat},
      {"vgg11", "imagenet", 224, 64, kConstant, vgg({1, 1, 2, 2, 2})},
      timm_model("vgg13", 224, 64, "head.fc", vgg13),
      {"vgg16", "imagenet", 224, 64, kConstant, vgg({2, 2, 3, 3, 3})},
      {"vgg19", "imagenet", 224, 64, kConstant, vgg({2, 2, 4, 4, 4})},
      {"vgg16_paddle", "imagenet", 224, 128, kConstant, vgg16_paddle},
      {"vgg16_paddle", "cifar10", 32, 128, kConstant, vgg16_paddle},
      {"trivial", "cifar10", 32, 32, kConstant, trivial},
      {"alexnet", "cifar10", 32, 128, kCifarAlexNet, cifar_alexnet},
  };
}

}  // namespace cnnbench
