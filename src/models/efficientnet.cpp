#include <cmath>

#include "models/mobile_blocks.h"
#include "models/model.h"

// Tan and Le 2019, "EfficientNet: Rethinking Model Scaling for Convolutional Neural Networks", table 1, and their
// "EfficientNetV2: Smaller Models and Faster Training" (2021), table 4.
namespace cnnbench {
namespace {

Model efficientnet(std::string name, int64_t image_size, double width, double depth) {
  using enum BlockRow::Kind;
  // clang-format off
  BlockTable table{
      // Block, count, kernel, stride, expansion, channels, squeeze-and-excite.
      {{kLinearSeparable, 1, 3, 1, 1,  16, true}},
      {{kInverted,        2, 3, 2, 6,  24, true}},
      {{kInverted,        2, 5, 2, 6,  40, true}},
      {{kInverted,        3, 3, 2, 6,  80, true}},
      {{kInverted,        3, 5, 1, 6, 112, true}},
      {{kInverted,        4, 5, 2, 6, 192, true}},
      {{kInverted,        1, 3, 1, 6, 320, true}}};
  // clang-format on
  for (std::vector<BlockRow>& stage : table) {
    stage[0].blocks = std::ceil(stage[0].blocks * depth);
    stage[0].channels = round_channels(stage[0].channels * width);
  }
  return timm_model(std::move(name), image_size, image_size > 256 ? 32 : 64, "classifier",
                    [=](const Scope& net, Value x) {
                      const MobileStyle style{Activation::kSilu};
                      return mobile_head(net, mobile_body(net, x, round_channels(32 * width), table, style),
                                         round_channels(1280 * width), style);
                    });
}

struct V2Stage {
  int blocks;
  int64_t channels;
};

// These have TensorFlow's padding and epsilon, as their weights come from there.
Model efficientnet_v2(std::string name, int64_t image_size, const std::vector<V2Stage>& stages) {
  using enum BlockRow::Kind;
  // clang-format off
  BlockTable table{
      {{.kind = kConv,          .kernel = 3, .stride = 1, .expansion = 1}},
      {{.kind = kFusedInverted, .kernel = 3, .stride = 2, .expansion = 4}},
      {{.kind = kFusedInverted, .kernel = 3, .stride = 2, .expansion = 4}},
      {{.kind = kInverted,      .kernel = 3, .stride = 2, .expansion = 4, .excites = true}},
      {{.kind = kInverted,      .kernel = 3, .stride = 1, .expansion = 6, .excites = true}},
      {{.kind = kInverted,      .kernel = 3, .stride = 2, .expansion = 6, .excites = true}},
      {{.kind = kInverted,      .kernel = 3, .stride = 1, .expansion = 6, .excites = true}}};
  // clang-format on
  table.resize(stages.size());
  for (size_t i = 0; i < stages.size(); ++i)
    table[i][0].blocks = stages[i].blocks, table[i][0].channels = stages[i].channels;
  return timm_model(std::move(name), image_size, 32, "classifier", [=](const Scope& net, Value x) {
    const MobileStyle style{Activation::kSilu, Padding::kSame, 1e-3F};
    return mobile_head(net, mobile_body(net, x, stages[0].channels, table, style), 1280, style);
  });
}

}  // namespace

std::vector<Model> efficientnet_models() {
  return {
      efficientnet("efficientnet_b0", 224, 1.0, 1.0),
      efficientnet("efficientnet_b1", 240, 1.0, 1.1),
      efficientnet("efficientnet_b2", 256, 1.1, 1.2),
      efficientnet("efficientnet_b3", 288, 1.2, 1.4),
      efficientnet("efficientnet_b4", 320, 1.4, 1.8),
      efficientnet_v2("tf_efficientnetv2_s", 300, {{2, 24}, {4, 48}, {4, 64}, {6, 128}, {9, 160}, {15, 256}}),
      efficientnet_v2("tf_efficientnetv2_m", 384,
                      {{3, 24}, {5, 48}, {5, 80}, {7, 160}, {14, 176}, {18, 304}, {5, 512}}),
      efficientnet_v2("tf_efficientnetv2_l", 384,
                      {{4, 32}, {7, 64}, {7, 96}, {10, 192}, {19, 224}, {25, 384}, {7, 640}}),
  };
}

}  // namespace cnnbench
