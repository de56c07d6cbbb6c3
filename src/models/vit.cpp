#include "models/model.h"

// Dosovitskiy et al. 2021, "An Image is Worth 16x16 Words", equations 1 to 4. The tiny and small sizes are from Touvron
// et al. 2021, "Training data-efficient image transformers".
namespace cnnbench {
namespace {

constexpr int64_t kPatch = 16, kHeadSize = 64, kBlocks = 12;

// Puts the class token before the patches, and adds the position embedding. All tokens of a picture are one long row
// here, so that both are biases.
Value embed_patches(const Scope& net, Value images, int64_t width) {
  const Value patches = conv_bias(net / "patch_embed/proj", images, {width, kPatch, kPatch, Padding::kValid});
  const TensorType type = net.graph().type(patches);
  const int64_t length = type.shape[1] * type.shape[2] * width;
  const Value class_token = net.parameter("cls_token", {width}, Parameter::Role::kNormScale, {.deviation = 1e-6F});
  const Value positions =
      net.parameter("pos_embed", {width + length}, Parameter::Role::kNormScale, {.deviation = 0.02F});
  const Scope layer = net / "patch_embed";
  Value x = layer.apply(Concat{.zeros_before = width}, {reshape(layer, patches, 1, length)});
  x = layer.apply(BiasAdd{}, {x, layer.apply(Concat{.zeros_after = length}, {class_token})});
  return reshape(layer, layer.apply(BiasAdd{}, {x, positions}), 1 + length / width, width);
}

Value self_attention(const Scope& layer, Value x) {
  const Shape shape = layer.graph().type(x).shape;
  const int64_t width = shape[3];
  x = layer.apply(Attention{{shape[0], shape[2], width / kHeadSize, kHeadSize}}, {linear(layer / "qkv", x, 3 * width)});
  return linear(layer / "proj", x, width);
}

Value mlp(const Scope& layer, Value x) {
  const int64_t width = layer.channels(x);
  return linear(layer / "fc2", activate(layer / "fc1", linear(layer / "fc1", x, 4 * width), Activation::kGelu), width);
}

Model vit(std::string name, int64_t width) {
  return timm_model(std::move(name), 224, 32, "head", [=](const Scope& net, Value x) {
    x = embed_patches(net, x, width);
    for (int number = 0; number < kBlocks; ++number) {
      const Scope block = (net / "blocks").numbered("", number);
      x = block.apply(Add{},
                      {drop_path(block / "attn", self_attention(block / "attn", layer_norm(block / "norm1", x))), x});
      x = block.apply(Add{}, {drop_path(block / "mlp", mlp(block / "mlp", layer_norm(block / "norm2", x))), x});
    }
    const Scope last = net / "norm";
    return layer_norm(last, last.apply(Slice{0, width}, {reshape(last, x, 1, net.graph().type(x).shape[2] * width)}));
  });
}

}  // namespace

std::vector<Model> vit_models() {
  return {vit("vit_tiny_patch16_224", 192), vit("vit_small_patch16_224", 384), vit("vit_base_patch16_224", 768)};
}

}  // namespace cnnbench
