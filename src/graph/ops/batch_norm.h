#pragma once

#include "graph/ops/elementwise.h"

namespace cnnbench {

// x, gamma, beta[, residual] -> y, mean, variance
// y = activation(gamma * (x - mean) / sqrt(variance + epsilon) + beta + residual), with this batch's mean and biased
// variance of each channel.
struct BatchNorm {
  float epsilon;
  bool residual = false;
  Activation activation = Activation::kNone;

  std::string_view type() const { return "FusedBatchNormV3"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  std::string attributes() const;
};

// dy, x, gamma, beta, mean, variance -> dx, dgamma, dbeta
// Where the activation cut the gradient off is worked out again from x, so y need not be kept.
struct BatchNormGrad {
  float epsilon;
  Activation activation = Activation::kNone;
  // x does not tell that once a residual was added: y is one more input, and dresidual one more output.
  bool residual = false;
  // With `residual` only: dy comes as two addends, and the second is the last input.
  bool summed = false;

  std::string_view type() const { return "FusedBatchNormGradV3"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  Overwrites overwrites() const { return residual ? Overwrites{{1, 0}, {0, 3}} : Overwrites{{0, 0}}; }
};

// moving mean, moving variance, mean, variance -> moving mean, moving variance
struct UpdateMovingStatistics {
  double decay;
  int64_t samples;  // Behind each mean. The moving variance is the unbiased one.

  std::string_view type() const { return "AssignMovingAvg"; }
  Types infer(const Types& inputs) const;
};

// x, gamma, beta, mean, variance[, residual] -> y, as BatchNorm but with given statistics.
struct BatchNormInference {
  float epsilon;
  Activation activation = Activation::kNone;
  bool residual = false;

  std::string_view type() const { return "FusedBatchNormV3"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const { return "inference " + BatchNorm{epsilon, residual, activation}.attributes(); }
  Overwrites overwrites() const { return {{0, 0}}; }
};

// filter, gamma, beta, mean, variance[, bias] -> filter, bias
// The weights of one convolution that does the work of a convolution and a BatchNormInference.
struct FoldBatchNorm {
  float epsilon;

  std::string_view type() const { return "FoldBatchNorm"; }
  Types infer(const Types& inputs) const;
};

}  // namespace cnnbench
