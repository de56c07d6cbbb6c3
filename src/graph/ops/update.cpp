#include "graph/ops/update.h"

#include "graph/ops/rules.h"

namespace cnnbench {

std::vector<std::string_view> Optimizer::slots() const {
  if (rule == Rule::kMomentum) return {"momentum"};
  return {};
}

std::string_view ApplyGradients::type() const {
  return optimizer.rule == Optimizer::Rule::kSgd ? "ApplyGradientDescent" : "ApplyMomentum";
}

Types ApplyGradients::infer(const Types& inputs) const {
  require_count(inputs, 4);
  const TensorType& weights = inputs[0];
  require(inputs[1] == weights, "needs a gradient for each weight");
  require(inputs[2].shape == Shape{std::ssize(optimizer.slots()), weights.elements()}, "needs a row for each slot");
  require(segments.empty() || segments.back().offset + segments.back().size <= weights.elements(),
          "needs segments within the weights");
  return {weights, inputs[2], {weights.dtype, {}}};
}

}  // namespace cnnbench
