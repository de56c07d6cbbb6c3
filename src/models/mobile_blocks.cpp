#include "models/mobile_blocks.h"

#include <algorithm>
#include <cmath>

namespace cnnbench {
namespace {

// The weights start as in TensorFlow's models: their variance is 2 / fan-out.
ConvOptions with_fan_out_start(ConvOptions options) {
  const int64_t fan_out = options.kernel.height * options.kernel.width * (options.channels / options.groups);
  options.start.deviation = std::sqrt(2.0F / fan_out);
  return options;
}

Value conv_norm(const Scope& conv_layer, const Scope& norm_layer, Value x, ConvOptions options,
                const MobileStyle& style, Activation activation) {
  options.padding = style.padding;
  x = batch_norm(norm_layer, conv(conv_layer, x, with_fan_out_start(options)), {.epsilon = style.epsilon});
  return activate(norm_layer, x, activation);
}

// Hu et al. 2018, "Squeeze-and-Excitation Networks".
Value squeeze_and_excite(const Scope& layer, Value x, int64_t block_inputs, const MobileStyle& style) {
  const int64_t wide = layer.channels(x), narrow = style.has_hard_gates ? round_channels(wide / 4.0) : block_inputs / 4;
  Value gate = conv_bias(layer / "conv_reduce", global_average_pool(layer, x), with_fan_out_start({narrow, 1}));
  gate = activate(layer / "conv_reduce", gate, style.has_hard_gates ? Activation::kRelu : style.activation);
  gate = conv_bias(layer / "conv_expand", gate, with_fan_out_start({wide, 1}));
  gate = activate(layer / "conv_expand", gate, style.has_hard_gates ? Activation::kHardSigmoid : Activation::kSigmoid);
  return layer.apply(ScaleChannels{}, {x, gate});
}

Value mobile_block(const Scope& block, Value input, const BlockRow& row, int64_t stride, const MobileStyle& style) {
  const Activation activation = row.activation.value_or(style.activation);
  const int64_t inputs = block.channels(input), wide = round_channels(inputs * row.expansion);
  Value x = input;
  int norms = 0;
  const auto add = [&](std::string_view name, const ConvOptions& options, Activation function) {
    x = conv_norm(block / name, block.numbered("bn", ++norms), x, options, style, function);
  };

  if (row.kind == BlockRow::kConv) {
    add("conv", {row.channels, row.kernel, stride}, activation);
  } else if (row.kind == BlockRow::kFusedInverted) {
    add("conv_exp", {wide, row.kernel, stride}, activation);
    add("conv_pwl", {row.channels, 1}, Activation::kNone);
  } else {
    if (row.kind == BlockRow::kInverted) add("conv_pw", {wide, 1}, activation);
    add("conv_dw", {.channels = wide, .kernel = row.kernel, .stride = stride, .groups = wide}, activation);
    if (row.excites) x = squeeze_and_excite(block / "se", x, inputs, style);
    add(row.kind == BlockRow::kInverted ? "conv_pwl" : "conv_pw", {row.channels, 1},
        row.kind == BlockRow::kSeparable ? activation : Activation::kNone);
  }
  const bool is_residual = row.kind != BlockRow::kSeparable && stride == 1 && inputs == row.channels;
  return is_residual ? block.apply(Add{}, {drop_path(block, x), input}) : x;
}

}  // namespace

int64_t round_channels(double channels) {
  const int64_t rounded = std::max<int64_t>(static_cast<int64_t>(channels + 4) / 8 * 8, 8);
  return rounded < 0.9 * channels ? rounded + 8 : rounded;
}

Value mobile_body(const Scope& net, Value images, int64_t stem_channels, const BlockTable& table,
                  const MobileStyle& style) {
  Value x = conv_norm(net / "conv_stem", net / "bn1", images, {stem_channels, 3, 2}, style, style.activation);
  for (int stage = 0; stage < std::ssize(table); ++stage) {
    int number = 0;
    for (const BlockRow& row : table[stage]) {
      for (int i = 0; i < row.blocks; ++i)
        x = mobile_block((net / "blocks").numbered("", stage).numbered("", number++), x, row, i == 0 ? row.stride : 1,
                         style);
    }
  }
  return x;
}

Value mobile_head(const Scope& net, Value x, int64_t channels, const MobileStyle& style) {
  return global_average_pool(net / "pool",
                             conv_norm(net / "conv_head", net / "bn2", x, {channels, 1}, style, style.activation));
}

}  // namespace cnnbench
