#include "graph/ops/batch_norm.h"

#include <fmt/format.h>

#include "graph/ops/rules.h"

namespace cnnbench {

Types BatchNorm::infer(const Types& inputs) const {
  require_count(inputs, residual ? 4 : 3);
  for (const int i : {1, 2}) require_per_channel(inputs[i], inputs[0].channels());
  require(!residual || inputs[3] == inputs[0], "needs a residual like x");
  return {inputs[0], inputs[1], inputs[1]};
}

Gradients BatchNorm::gradients(Graph& graph, const Node& node, Value dy) const {
  const bool needs_output = residual && activation != Activation::kNone;
  Values inputs{dy, node.inputs[0], node.inputs[1], node.inputs[2], node.outputs[1], node.outputs[2]};
  if (needs_output) inputs.push_back(node.outputs[0]);
  Gradients result = graph.add(node.layer, BatchNormGrad{epsilon, activation, needs_output}, inputs);
  if (residual && !needs_output) result.push_back(dy);
  return result;
}

std::string BatchNorm::attributes() const { return fmt::format("{}{}", residual ? "AddV2 " : "", activation); }

Types BatchNormGrad::infer(const Types& inputs) const {
  require(residual || !summed, "takes two addends only with a residual");
  require_count(inputs, 6 + residual + summed);
  for (int i = 1; i < std::ssize(inputs); ++i) {
    if (i >= 2 && i < 6) {
      require_per_channel(inputs[i], inputs[0].channels());
    } else {
      require(inputs[i] == inputs[0], "needs activations and gradients of one type");
    }
  }
  Types outputs{inputs[0], inputs[2], inputs[2]};
  if (residual) outputs.push_back(inputs[0]);
  return outputs;
}

std::string BatchNormGrad::attributes() const {
  return fmt::format("{}{}{}", residual ? "AddV2 " : "", activation, summed ? " AddN" : "");
}

Types UpdateMovingStatistics::infer(const Types& inputs) const {
  require_count(inputs, 4);
  for (const TensorType& input : inputs) require_per_channel(input, inputs[0].channels());
  return {inputs[0], inputs[1]};
}

Types BatchNormInference::infer(const Types& inputs) const {
  require_count(inputs, 5 + residual);
  require(!residual || inputs[5] == inputs[0], "needs a residual like x");
  for (int i = 1; i < 5; ++i) require_per_channel(inputs[i], inputs[0].channels());
  return {inputs[0]};
}

Types FoldBatchNorm::infer(const Types& inputs) const {
  require(inputs.size() == 5 || inputs.size() == 6, "needs 5 or 6 inputs");
  for (size_t i = 1; i < inputs.size(); ++i) require_per_channel(inputs[i], inputs[0].channels());
  return {inputs[0], inputs[1]};
}

}  // namespace cnnbench
