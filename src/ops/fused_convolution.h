#pragma once

// Convolutions that also do part of the work of the ops beside them, to save passes over memory. Only rewrites make
// them, after the gradients are added.

#include <variant>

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

// A convolution with a bias, and then an Add.
struct ResidualConvolution {
  static constexpr In kX{0}, kFilter{1}, kBias{2}, kResidual{3};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  ConvolutionShape shape;
  Activation activation;  // It follows the sum.

  std::string_view label() const { return "Conv2D"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

// A ScaleChannels with a row for each picture, and then a 1x1 convolution with a bias. That may have a residual.
struct GatedConvolution {
  static constexpr In kX{0}, kFilter{1}, kBias{2}, kGates{3}, kResidual{4};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  ConvolutionShape shape;
  Activation activation;  // It comes last. With a residual, it is a clamp.
  bool residual = false;

  std::string_view label() const { return "Conv2D"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

// A 1x1 convolution and then a depthwise one, each with a bias. The large tensor between them is never stored.
struct ExpandedDepthwise {
  static constexpr In kX{0}, kFilter{1}, kBias{2}, kExpansionFilter{3}, kExpansionBias{4};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  Convolution expansion;
  Convolution depthwise;

  std::string_view label() const { return "Conv2D"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return expansion.flops() + depthwise.flops(); }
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
  static constexpr In kDy{0}, kFilter{1}, kX{2}, kGamma{3}, kBeta{4}, kMean{5}, kVariance{6}, kY{7}, kAddend{8},
      kBypass{7};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2}, kDresidual{3}, kDfilter{3};

  ConvolutionShape shape;
  InputNorm norm;
  bool residual = false;
  bool summed = false;
  bool bypassed = false;
  bool defers = false;
  bool gives_dfilter = false;  // Without a residual only: it also does the work of a FusedGradFilter.

  BatchNormGrad norm_gradient() const { return {norm.epsilon, norm.activation, residual, summed, bypassed, defers}; }

  std::string_view label() const { return gives_dfilter ? "Conv2DBackprop" : "Conv2DBackpropInput"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return (1 + gives_dfilter) * shape.flops(); }
  Overwrites overwrites() const;
};

// A ConvolutionGradInput and then the BiasGrad of the layer before. kX is what the activation's gradient needs.
struct MaskedGradInput {
  static constexpr In kDy{0}, kFilter{1}, kX{2};
  static constexpr Out kDbias{0}, kDx{1};
  static constexpr bool kIsOptional = true;

  ConvolutionShape shape;
  Activation activation;

  std::string_view label() const { return "Conv2DBackpropInput"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

// A gradient of a convolution, whose dy is still the dz of a batch norm's gradient that defers. It does that op's
// second pass as it loads dy. Its inputs are those of `inner`, and then the six that are named here, counted from
// there.
struct GradientOnLoad {
  static constexpr In kX{0}, kGamma{1}, kMean{2}, kVariance{3}, kDgamma{4}, kDbeta{5};
  static constexpr size_t kOwnInputs = 6;
  static constexpr bool kIsOptional = true;
  using Inner = std::variant<ConvolutionGradInput, ConvolutionGradFilter, FusedGradInput, FusedGradFilter>;

  float epsilon;
  Inner inner;

  std::string_view label() const;
  Types infer(const InputTypes& in) const;
  int64_t flops() const;
  Overwrites overwrites() const;
};

}  // namespace cnnbench
