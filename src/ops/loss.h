#pragma once

// The loss, which also scores the batch and starts the backward pass.

#include "ops/value.h"

namespace cnnbench {

// kDlogits is the gradient of the batch's mean cross-entropy, times the loss scale if there is one. An example with a
// negative label only pads the batch: it has no score and no gradient. With kClassWeights, each example's loss is
// multiplied by the weight of its label. The mean is still over the batch's size, so splitting a batch changes nothing.
struct SoftmaxLoss {
  static constexpr In kLogits{0}, kLabels{1}, kLossScale{2}, kClassWeights{3};
  static constexpr Out kScores{0}, kDlogits{1};

  // The elements of kScores, each a sum over the batch. An example is in the top k when fewer than k logits are
  // greater than its label's and none is NaN.
  enum Score { kLoss, kTop1, kTop5, kExamples, kScoreCount };

  float label_smoothing = 0;  // The share of the target that is spread evenly over all classes.

  std::string_view label() const { return "SparseSoftmaxCrossEntropyWithLogits"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

}  // namespace cnnbench
