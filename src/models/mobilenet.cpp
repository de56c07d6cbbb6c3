#include "models/model.h"

// Sandler et al. 2018, "MobileNetV2: Inverted Residuals and Linear Bottlenecks", table 2.
namespace cnnbench {
namespace {

struct Stage {
  int expansion;
  int channels;
  int blocks;
  int stride;
};
constexpr Stage kStages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                             {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};

constexpr NormOptions kNorm{.decay = 0.997, .epsilon = 1e-3F};

Value conv_bn_relu6(const Scope& layer, Value x, const ConvOptions& options) {
  return layer.apply(Activate{Activation::kRelu6}, {conv_bn(layer, x, options, kNorm)});
}

Value inverted_residual(const Scope& block, Value input, const Stage& stage, int64_t stride) {
  const int64_t wide = stage.expansion * block.channels(input);
  Value x = stage.expansion == 1 ? input : conv_bn_relu6(block / "expand", input, {wide, 1});
  x = conv_bn_relu6(block / "depthwise", x, {.channels = wide, .kernel = 3, .stride = stride, .groups = wide});
  x = conv_bn(block / "project", x, {stage.channels, 1}, kNorm);
  return block.channels(input) == stage.channels ? block.apply(Add{}, {x, input}) : x;
}

Value mobilenet(const Scope& net, Value x) {
  x = conv_bn_relu6(net / "conv1", x, {.channels = 32, .kernel = 3, .stride = 2});
  int number = 0;
  for (const Stage& stage : kStages) {
    for (int block = 0; block < stage.blocks; ++block) {
      x = inverted_residual(net.numbered("block", ++number), x, stage, block == 0 ? stage.stride : 1);
    }
  }
  x = conv_bn_relu6(net / "conv2", x, {.channels = 1280, .kernel = 1});
  return dropout(net / "pool", global_average_pool(net / "pool", x), 0.8F);
}

}  // namespace

std::vector<Model> mobilenet_models() {
  return {{"mobilenet", "imagenet", 224, 32, DefaultSchedule::kConstant, mobilenet}};
}

}  // namespace cnnbench
