#pragma once

// Ops that scale each channel of each picture by a factor of its own, as squeeze-and-excite does (Hu et al. 2018):
//
//   x -> batch norm and activation -> a -> mean of each picture -> two small layers -> gate
//                                     a * gate -> y
//
// Only rewrites make the fused forms. They compute `a` from x as they load it, so it is never stored.

#include "ops/fused_convolution.h"

namespace cnnbench {

// kScale has a row for each picture, or one row for all of x. It has the same element type as x.
struct ScaleChannels {
  static constexpr In kX{0}, kScale{1};
  static constexpr Out kY{0};

  std::string_view label() const { return "Mul"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

// The gradient of that scale: the sum of dy * x over each picture.
struct ScaleGrad {
  static constexpr In kX{0}, kDy{1};
  static constexpr Out kDscale{0};

  Shape shape;  // The shape of the scale.

  std::string_view label() const { return "MulGrad"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// The mean of `a` over each picture.
struct FusedSqueeze {
  static constexpr In kX{0}, kGamma{1}, kBeta{2}, kMean{3}, kVariance{4};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  InputNorm norm;

  std::string_view label() const { return "AvgPool"; }
  Types infer(const InputTypes& in) const;
};

// A ScaleChannels of `a`.
struct FusedExcite {
  static constexpr In kX{0}, kScale{1}, kGamma{2}, kBeta{3}, kMean{4}, kVariance{5};
  static constexpr Out kY{0};
  static constexpr bool kIsOptional = true;

  InputNorm norm;

  std::string_view label() const { return "Mul"; }
  Types infer(const InputTypes& in) const;
};

// A ScaleGrad of `a`.
struct FusedGateGrad {
  static constexpr In kX{0}, kDy{1}, kGamma{2}, kBeta{3}, kMean{4}, kVariance{5};
  static constexpr Out kDscale{0};
  static constexpr bool kIsOptional = true;

  InputNorm norm;

  std::string_view label() const { return "MulGrad"; }
  Types infer(const InputTypes& in) const;
};

// The BatchNormGrad for the gradient of `a`, which is dy * scale + dmean / (pixels in a picture).
struct FusedExciteGrad {
  static constexpr In kDy{0}, kScale{1}, kDmean{2}, kX{3}, kGamma{4}, kBeta{5}, kMean{6}, kVariance{7};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2};
  static constexpr bool kIsOptional = true;

  InputNorm norm;
  bool defers = false;  // See BatchNormGrad.

  BatchNormGrad norm_gradient() const {
    return {.epsilon = norm.epsilon, .activation = norm.activation, .defers = defers};
  }

  std::string_view label() const { return "FusedBatchNormGradV3"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return {{kDy, kDx}}; }
};

}  // namespace cnnbench
