#include "graph/ops/loss.h"

#include "graph/ops/rules.h"

namespace cnnbench {

Types SoftmaxLoss::infer(const Types& inputs) const {
  require(inputs.size() == 2 || inputs.size() == 3, "needs 2 or 3 inputs");
  require(inputs[1] == TensorType{DType::kI32, {inputs[0].rows()}}, "needs one label for each row of logits");
  return {{accumulator_for(inputs[0].dtype), {kScoreCount}}, inputs[0]};
}

}  // namespace cnnbench
