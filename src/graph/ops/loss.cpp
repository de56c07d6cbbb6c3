#include "graph/ops/loss.h"

#include "graph/ops/rules.h"

namespace cnnbench {

Types SoftmaxLoss::infer(const Types& inputs) const {
  require_count(inputs, 2);
  require(inputs[1] == TensorType{DType::kI32, {inputs[0].rows()}}, "needs one label for each row of logits");
  return {{accumulator_for(inputs[0].dtype), {kScoreCount}}, inputs[0]};
}

}  // namespace cnnbench
