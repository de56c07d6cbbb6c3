#include "models/mobile_blocks.h"
#include "models/model.h"

// Howard et al. 2017, "MobileNets", table 1; Sandler et al. 2018, "MobileNetV2: Inverted Residuals and Linear
// Bottlenecks", table 2; and Howard et al. 2019, "Searching for MobileNetV3", tables 1 and 2.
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
  return block.channels(input) == stage.channels ? block.apply(Add{}, {drop_path(block, x), input}) : x;
}

// This is version 2 as tf_cnn_benchmarks has it, with TensorFlow's padding and with dropout.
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

Value mobilenet_v1(const Scope& net, Value x) {
  BlockTable table;
  for (int64_t channels = 64; const int blocks : {1, 2, 2, 6, 2}) {
    table.push_back({{BlockRow::kSeparable, blocks, 3, channels == 64 ? 1 : 2, 1, channels}});
    channels *= 2;
  }
  return global_average_pool(net / "pool", mobile_body(net, x, 32, table, {Activation::kRelu6}));
}

Value mobilenet_v2(const Scope& net, Value x) {
  BlockTable table;
  for (const auto& [expansion, channels, blocks, stride] : kStages)
    table.push_back({{expansion == 1 ? BlockRow::kLinearSeparable : BlockRow::kInverted, blocks, 3, stride,
                      1.0 * expansion, channels}});
  const MobileStyle style{Activation::kRelu6};
  return mobile_head(net, mobile_body(net, x, 32, table, style), 1280, style);
}

Model::Features mobilenet_v3(bool is_large) {
  using enum BlockRow::Kind;
  constexpr Activation kRelu = Activation::kRelu;
  // clang-format off
  const BlockTable large{
      // Block, count, kernel, stride, expansion, channels, squeeze-and-excite, and ReLU in place of hard swish.
      {{kLinearSeparable, 1, 3, 1, 1,    16, false, kRelu}},
      {{kInverted,        1, 3, 2, 4,    24, false, kRelu},
       {kInverted,        1, 3, 1, 3,    24, false, kRelu}},
      {{kInverted,        3, 5, 2, 3,    40, true,  kRelu}},
      {{kInverted,        1, 3, 2, 6,    80},
       {kInverted,        1, 3, 1, 2.5,  80},
       {kInverted,        2, 3, 1, 2.3,  80}},
      {{kInverted,        2, 3, 1, 6,   112, true}},
      {{kInverted,        3, 5, 2, 6,   160, true}},
      {{kConv,            1, 1, 1, 1,   960}}};
  const BlockTable small{
      {{kLinearSeparable, 1, 3, 2, 1,    16, true,  kRelu}},
      {{kInverted,        1, 3, 2, 4.5,  24, false, kRelu},
       {kInverted,        1, 3, 1, 3.67, 24, false, kRelu}},
      {{kInverted,        1, 5, 2, 4,    40, true},
       {kInverted,        2, 5, 1, 6,    40, true}},
      {{kInverted,        2, 5, 1, 3,    48, true}},
      {{kInverted,        3, 5, 2, 6,    96, true}},
      {{kConv,            1, 1, 1, 1,   576}}};
  // clang-format on
  return [is_large, table = is_large ? large : small](const Scope& net, Value x) {
    x = mobile_body(net, x, 16, table, {.activation = Activation::kHardSwish, .has_hard_gates = true});
    x = conv_bias(net / "conv_head", global_average_pool(net / "pool", x), {is_large ? 1280 : 1024, 1});
    return activate(net / "conv_head", x, Activation::kHardSwish);
  };
}

}  // namespace

std::vector<Model> mobilenet_models() {
  return {
      {"mobilenet", "imagenet", 224, 32, DefaultSchedule::kConstant, mobilenet},
      timm_model("mobilenetv1_100", 224, 64, "classifier", mobilenet_v1),
      timm_model("mobilenetv2_100", 224, 64, "classifier", mobilenet_v2),
      timm_model("mobilenetv3_small_100", 224, 64, "classifier", mobilenet_v3(false)),
      timm_model("mobilenetv3_large_100", 224, 64, "classifier", mobilenet_v3(true)),
  };
}

}  // namespace cnnbench
