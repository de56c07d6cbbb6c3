#pragma once

#include <string_view>

#include "graph/value.h"

namespace cnnbench {

// logits, labels -> scores, dlogits
// The backward pass starts from dlogits, the gradient of the batch's mean cross-entropy.
struct SoftmaxLoss {
  // The elements of `scores`, each a sum over the batch. An example is in the top k when fewer than k logits are
  // greater than its label's and none is NaN.
  enum Score { kLoss, kTop1, kTop5, kScoreCount };

  std::string_view type() const { return "SparseSoftmaxCrossEntropyWithLogits"; }
  Types infer(const Types& inputs) const;
};

}  // namespace cnnbench
