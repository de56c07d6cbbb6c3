#pragma once

// MobileNets and EfficientNets are all stacks of the same few blocks. Each family gives a table, and this builds it,
// with timm's names for the layers.

#include <vector>

#include "models/layers.h"

namespace cnnbench {

// One row of a paper's table. Only the first of its blocks has the stride.
struct BlockRow {
  enum Kind {
    kConv,             // One convolution.
    kSeparable,        // Depthwise and then pointwise, as in MobileNet V1.
    kLinearSeparable,  // The same with no activation at its end.
    kInverted,         // Pointwise expansion, depthwise, and a linear projection (MBConv).
    kFusedInverted,    // The same with one full convolution in place of the first two (Fused-MBConv).
  };

  Kind kind;
  int blocks;
  int kernel;
  int stride;
  double expansion;
  int64_t channels;
  bool excites = false;
  std::optional<Activation> activation;  // It overrides that of the style.
};
using BlockTable = std::vector<std::vector<BlockRow>>;  // Each stage has one row or more.

struct MobileStyle {
  Activation activation;
  Padding padding = Padding::kSymmetric;
  float epsilon = 1e-5F;
  // MobileNetV3's squeeze-and-excite has a quarter of the expanded channels, ReLU and a hard sigmoid. EfficientNet's
  // has a quarter of the block's input channels, SiLU and a sigmoid.
  bool has_hard_gates = false;
};

// Rounds to a multiple of 8, but never down by more than a tenth.
int64_t round_channels(double channels);

// Returns the features after the first convolution and all blocks.
Value mobile_body(const Scope& net, Value images, int64_t stem_channels, const BlockTable& table,
                  const MobileStyle& style);
// A pointwise convolution, and then the mean of each picture.
Value mobile_head(const Scope& net, Value x, int64_t channels, const MobileStyle& style);

}  // namespace cnnbench
