#pragma once

#include <string_view>

#include "graph/value.h"

namespace cnnbench {

// logits, labels[, loss scale] -> scores, dlogits
// The backward pass starts from dlogits, the gradient of the batch's mean cross-entropy times the loss scale.
// An example with a negative label only fills the batch: it has no score and no gradient.
struct SoftmaxLoss {
  // The elements of `scores`, each a sum over the batch. An example is in the top k when fewer than k logits are
  // greater than its label's and none is NaN.
  enum Score { kLoss, kTop1, kTop5, kExamples, kScoreCount };

  float label_smoothing = 0;  // The share of the target that is spread evenly over all classes.

  std::string_view type() const { return "SparseSoftmaxCrossEntropyWithLogits"; }
  Types infer(const Types& inputs) const;
};

}  // namespace cnnbench
