#include "models/model.h"

// These are the ResNets of He et al. 2015, section 4.2, whose shortcuts have no weights. Version 2 uses pre-activation.
namespace cnnbench {
namespace {

Value shortcut(const Scope& layer, Value x, int64_t width) {
  const int64_t zeros = (width - layer.channels(x)) / 2;
  return zeros == 0 ? x : layer.apply(Concat{zeros, zeros}, {average_pool(layer, x, {.kernel = 1, .stride = 2})});
}

Value block(const Scope& scope, Value input, int64_t width, bool v2) {
  const int64_t stride = width / scope.channels(input);
  const Value bypass = shortcut(scope / "shortcut", input, width);
  Value x = v2 ? bn_relu(scope / "preactivation", input, kUnscaledNorm) : input;
  x = conv(scope / "b", conv_bn_relu(scope / "a", x, {width, 3, stride}), {width, 3});
  if (v2) return scope.apply(Add{}, {x, bypass});
  return relu(scope, scope.apply(Add{}, {batch_norm(scope / "b", x), bypass}));
}

Value resnet(const Scope& net, Value x, int depth, bool v2) {
  x = conv_bn(net / "conv1", x, {16, 3});
  if (v2) x = relu(net / "conv1", x);  // tf_cnn_benchmarks has no ReLU here in version 1.
  for (int stage = 0; stage < 3; ++stage) {
    for (int number = 1; number <= (depth - 2) / 6; ++number) {
      x = block(net.numbered("conv", stage + 2).numbered("block", number), x, 16 << stage, v2);
    }
  }
  if (v2) x = bn_relu(net / "postactivation", x, kUnscaledNorm);
  return global_average_pool(net / "pool", x);
}

}  // namespace

std::vector<Model> cifar_resnet_models() {
  std::vector<Model> models;
  for (const int depth : {20, 32, 44, 56, 110}) {
    for (const bool v2 : {false, true}) {
      models.push_back({"resnet" + std::to_string(depth) + (v2 ? "_v2" : ""), "cifar10", 32, 128,
                        DefaultSchedule::kCifarResNet,
                        [=](const Scope& net, Value images) { return resnet(net, images, depth, v2); }});
    }
  }
  return models;
}

}  // namespace cnnbench
