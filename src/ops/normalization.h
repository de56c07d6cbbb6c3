#pragma once

// Ops that normalise a tensor with its mean and variance. Variances are the biased ones.

#include "ops/activation.h"
#include "ops/value.h"

namespace cnnbench {

// y = activation(gamma * (x - mean) / sqrt(variance + epsilon) + beta + residual), with the mean and variance of each
// channel in this batch. With a residual, the activation is a clamp.
struct BatchNorm {
  static constexpr In kX{0}, kGamma{1}, kBeta{2}, kResidual{3};
  static constexpr Out kY{0}, kMean{1}, kVariance{2};

  float epsilon;
  bool residual = false;
  Activation activation = Activation::kNone;

  std::string_view label() const { return "FusedBatchNormV3"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

// It computes the activation's input again from x, so y need not be kept.
struct BatchNormGrad {
  static constexpr In kDy{0}, kX{1}, kGamma{2}, kBeta{3}, kMean{4}, kVariance{5}, kY{6}, kAddend{7}, kBypass{6};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2}, kDresidual{3};

  float epsilon;
  Activation activation = Activation::kNone;
  bool residual = false;  // After a residual, x is not enough. The op then reads kY, and also writes kDresidual.
  bool summed = false;    // With a residual only: the gradient of y is kDy + kAddend.
  // Without a residual only: x has another reader, whose gradient is the first channels of kBypass. It is added to dx.
  bool bypassed = false;
  // Without a bypass only: kDx is dz, the gradient before the activation. Its readers finish it, as a GradientOnLoad.
  // The residual's gradient is also dz, so there is then no kDresidual.
  bool defers = false;

  std::string_view label() const { return "FusedBatchNormGradV3"; }
  Types infer(const InputTypes& in) const;
  bool gives_dresidual() const { return residual && !defers; }
  Overwrites overwrites() const {
    return gives_dresidual() ? Overwrites{{kX, kDx}, {kDy, kDresidual}} : Overwrites{{kDy, kDx}};
  }
};

// The mean and the variance of each channel.
struct Moments {
  static constexpr In kX{0};
  static constexpr Out kMean{0}, kVariance{1};

  std::string_view label() const { return "Moments"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

struct UpdateMovingStatistics {
  static constexpr In kMovingMean{0}, kMovingVariance{1}, kMean{2}, kVariance{3};
  static constexpr Out kNewMean{0}, kNewVariance{1};

  double decay;
  int64_t samples;  // The number of samples in each mean.

  // The moving variance is the unbiased one.
  double bessel_factor() const { return samples > 1 ? samples / (samples - 1.0) : 1; }

  std::string_view label() const { return "AssignMovingAvg"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// A BatchNorm with given statistics. Only x has a gradient, and only if the activation is a clamp.
struct BatchNormInference {
  static constexpr In kX{0}, kGamma{1}, kBeta{2}, kMean{3}, kVariance{4}, kResidual{5};
  static constexpr Out kY{0};

  float epsilon;
  Activation activation = Activation::kNone;
  bool residual = false;

  std::string_view label() const { return "FusedBatchNormV3"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

// Gives the weights of one convolution that does the work of a convolution and a BatchNormInference. Only the filter
// has a gradient.
struct FoldBatchNorm {
  static constexpr In kFilter{0}, kGamma{1}, kBeta{2}, kMean{3}, kVariance{4}, kBias{5};
  static constexpr Out kNewFilter{0}, kNewBias{1};

  float epsilon;

  std::string_view label() const { return "FoldBatchNorm"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// y = gamma * (x - mean) / sqrt(variance + epsilon) + beta, with the mean and variance of each pixel's channels.
struct LayerNorm {
  static constexpr In kX{0}, kGamma{1}, kBeta{2};
  static constexpr Out kY{0};

  float epsilon;

  std::string_view label() const { return "LayerNorm"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// It computes the statistics again, as a pixel's channels are in the cache anyway.
struct LayerNormGrad {
  static constexpr In kDy{0}, kX{1}, kGamma{2};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2};

  float epsilon;

  std::string_view label() const { return "LayerNormGrad"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

}  // namespace cnnbench
