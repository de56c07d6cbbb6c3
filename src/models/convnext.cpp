#include <array>

#include "models/model.h"

// Liu et al. 2022, "A ConvNet for the 2020s", figure 4 and table 9.
namespace cnnbench {
namespace {

// A linear layer, times a learned factor for each channel. It scales the weights rather than their result, which gives
// the same function, and saves a pass over the pictures and a tensor to keep.
Value scaled_linear(const Scope& block, const Scope& layer, Value x, int64_t channels) {
  using enum Parameter::Role;
  const ConvolutionShape shape{{block.graph().type(x), 1, 1, Padding::kValid}, block.channels(x), channels};
  const Value kernel = layer.parameter("kernel", shape.filter_shape(), kWeight, {.deviation = 0.02F});
  const Value bias = layer.parameter("bias", {channels}, kWeight, {});
  const Value scale = block.parameter("layer_scale", {channels}, kNormScale, {.mean = 1e-6F});
  x = layer.apply(Convolution{shape}, {x, layer.apply(ScaleChannels{}, {kernel, scale})});
  return layer.apply(BiasAdd{}, {x, layer.apply(ScaleChannels{}, {bias, scale})});
}

Value convnext_block(const Scope& block, Value input) {
  const int64_t width = block.channels(input);
  const Scope mlp = block / "mlp";
  Value x = conv_bias(block / "conv_dw", input,
                      {.channels = width, .kernel = 7, .groups = width, .start = kTransformerStart});
  x = activate(mlp / "fc1", linear(mlp / "fc1", layer_norm(block / "norm", x), 4 * width), Activation::kGelu);
  return block.apply(Add{}, {drop_path(block, scaled_linear(block, mlp / "fc2", x, width)), input});
}

Value cut_into_patches(const Scope& layer, Value x, int64_t channels, int64_t side) {
  return conv_bias(layer, x, {channels, side, side, Padding::kValid, 1, kTransformerStart});
}

Model convnext(std::string name, int64_t width, std::array<int, 4> depths) {
  return timm_model(std::move(name), 224, 32, "head.fc", [=](const Scope& net, Value x) {
    x = layer_norm(net / "stem/1", cut_into_patches(net / "stem/0", x, width, 4));
    for (int number = 0; number < 4; ++number) {
      const Scope stage = (net / "stages").numbered("", number);
      if (number > 0)
        x = cut_into_patches(stage / "downsample/1", layer_norm(stage / "downsample/0", x), width << number, 2);
      for (int block = 0; block < depths[number]; ++block)
        x = convnext_block((stage / "blocks").numbered("", block), x);
    }
    return layer_norm(net / "head/norm", global_average_pool(net / "head", x));
  });
}

}  // namespace

std::vector<Model> convnext_models() {
  return {
      convnext("convnext_tiny", 96, {3, 3, 9, 3}),
      convnext("convnext_small", 96, {3, 3, 27, 3}),
      convnext("convnext_base", 128, {3, 3, 27, 3}),
  };
}

}  // namespace cnnbench
