#include "models/model.h"

// Networks that are one chain of layers, with biases and no batch norm.
namespace cnnbench {
namespace {

// Next to no arithmetic, so that a run measures everything else.
Value trivial(const Scope& net, Value x) { return dense_relu(net / "fc2", dense_relu(net / "fc1", x, 1), 4096); }

}  // namespace

std::vector<Model> plain_models() {
  using enum DefaultSchedule;
  return {
      {"trivial", "imagenet", 227, 32, kConstant, trivial},
      {"trivial", "cifar10", 32, 32, kConstant, trivial},
  };
}

}  // namespace cnnbench
