#pragma once

// Convolutions that also do part of the work of the ops beside them, to save passes over memory. Only rewrites make
// them, after the gradients are added.

#include "ops/convolution.h"
#include "ops/normalization.h"

namespace cnnbench {

// The batch norm and activation that a convolution's input goes through first.
struct InputNorm {
  float epsilon;
  Activation activation;
};

// It also gives the statistics of its result. Without `norm`, it has only the first two inputs.
struct FusedConvolution {
  static constexpr In kX{0}, kFilter{1}, kGamma{2}, kBeta{3}, kMean{4}, kVariance{5};
  static constexpr Out kY{0}, kMeanOfY{1}, kVarianceOfY{2};

  ConvolutionShape shape;
  std::optional<InputNorm> norm;

  std::string_view label() const { return "Conv2D"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

struct FusedGradFilter {
  static constexpr In kX{0}, kDy{1}, kGamma{2}, kBeta{3}, kMean{4}, kVariance{5};
  static constexpr Out kDfilter{0};

  ConvolutionShape shape;
  InputNorm norm;

  std::string_view label() const { return "Conv2DBackpropFilter"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

// Fuses a ConvolutionGradInput and a BatchNormGrad. See the latter for the flags and the operands after the filter.
struct FusedGradInput {
  static constexpr In kDy{0}, kFilter{1}, kX{2}, kGamma{3}, kBeta{4}, kMean{5}, kVariance{6}, kY{7}, kAddend{8};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2}, kDresidual{3};

  ConvolutionShape shape;
  InputNorm norm;
  bool residual = false;
  bool summed = false;

  BatchNormGrad norm_gradient() const { return {norm.epsilon, norm.activation, residual, summed}; }

  std::string_view label() const { return "Conv2DBackpropInput"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
  Overwrites overwrites() const;
};

// A ConvolutionGradInput and then the BiasGrad of the layer before, whose activation gave x.
struct MaskedGradInput {
  static constexpr In kDy{0}, kFilter{1}, kX{2};
  static constexpr Out kDbias{0}, kDx{1};

  ConvolutionShape shape;
  Activation activation;

  std::string_view label() const { return "Conv2DBackpropInput"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

}  // namespace cnnbench
