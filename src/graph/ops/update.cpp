#include "graph/ops/update.h"

#include <array>

#include "graph/ops/rules.h"

namespace cnnbench {

std::vector<Optimizer::Slot> Optimizer::slots() const {
  switch (rule) {
    case Rule::kMomentum:
      return {{"momentum"}};
    case Rule::kRmsProp:
      return {{"rmsprop_momentum"}, {"rmsprop_mean_square", 1}};
    case Rule::kAdam:
      return {{"adam_mean"}, {"adam_mean_square"}};
    case Rule::kLars:
      return {{"lars_momentum"}};
    case Rule::kSgd:
      break;
  }
  return {};
}

std::string_view ApplyGradients::type() const {
  constexpr std::array kNames{"ApplyGradientDescent", "ApplyMomentum", "ApplyRMSProp", "ApplyAdam", "ApplyLARS"};
  return kNames[static_cast<size_t>(optimizer.rule)];
}

Types ApplyGradients::infer(const Types& inputs) const {
  require(inputs.size() == kFinite || inputs.size() == kFinite + 1, "needs 6 or 7 inputs");
  const TensorType& weights = inputs[kWeights];
  require(inputs[kGradients] == weights, "needs a gradient for each weight");
  require(inputs[kSlots].shape == Shape{std::ssize(optimizer.slots()), weights.elements()},
          "needs a row for each slot");
  require(inputs[kUpdates].dtype == DType::kI64, "counts updates in 64 bits");
  require(segments.empty() || segments.back().offset + segments.back().size <= weights.elements(),
          "needs segments within the weights");
  return {weights, inputs[kSlots], inputs[kUpdates], {weights.dtype, {}}};
}

Types AllFinite::infer(const Types& inputs) const {
  require_count(inputs, 1);
  return {{DType::kI32, {}}};
}

Types UpdateLossScale::infer(const Types& inputs) const {
  require_count(inputs, 3);
  return {inputs[0], inputs[1]};
}

}  // namespace cnnbench
