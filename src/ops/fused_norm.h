#pragma once

// Norms that also do the work of the ops beside them, to save passes over memory. Only rewrites make them. Most serve
// the end of a residual block, whose shortcut may be a projection with a batch norm of its own:
//
//   x -------> batch norm ---> + -> ReLU -> y -> the next block's 1x1 convolution
//   residual -> [batch norm] --^

#include "ops/fused_convolution.h"
#include "ops/pooling.h"

namespace cnnbench {

// A ReLU's mask has a byte for each 16 bytes of its output. Bit k is set if the gradient passes at element k of those.
inline int64_t elements_in_mask_byte(DType dtype) { return 16 / size_of(dtype); }
inline bool can_be_masked(const TensorType& y) { return y.channels() % elements_in_mask_byte(y.dtype) == 0; }

// The end of the block, with given statistics. It has the inputs after kResidual only if it projects.
struct ResidualNorm {
  static constexpr In kX{0}, kGamma{1}, kBeta{2}, kMean{3}, kVariance{4}, kResidual{5};
  struct Shortcut {
    static constexpr In kGamma{6}, kBeta{7}, kMean{8}, kVariance{9};
  };
  static constexpr Out kY{0}, kMask{1};
  static constexpr bool kIsOptional = true;

  float epsilon;
  bool projects = false;
  bool gives_mask = false;

  std::string_view label() const { return "FusedBatchNormV3"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

// A ResidualNorm, and then a FusedConvolution of its result. The inputs are those of the norm, and then the filter.
struct ResidualOnLoad {
  static constexpr Out kY{0}, kMeanOfY{1}, kVarianceOfY{2}, kNormalised{3};
  static constexpr bool kIsOptional = true;

  ResidualNorm norm;
  ConvolutionShape shape;

  In filter() const { return {norm.projects ? 10U : 6U}; }

  std::string_view label() const { return "Conv2D"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

// A BatchNormGrad with a residual and ReLU, which reads the mask in place of y.
struct MaskedNormGrad {
  static constexpr In kDy{0}, kX{1}, kGamma{2}, kBeta{3}, kMean{4}, kVariance{5}, kMask{6}, kAddend{7};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2}, kDresidual{3};
  static constexpr bool kIsOptional = true;

  float epsilon;
  bool summed = false;

  BatchNormGrad unmasked() const { return {epsilon, Activation::kRelu, true, summed}; }

  std::string_view label() const { return "FusedBatchNormGradV3"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return unmasked().overwrites(); }
};

// The gradient of the block's batch norm, and then that of the shortcut's batch norm. Its inputs are those of `inner`,
// and then the five that are named here, counted from there. The shortcut's dx takes the place of inner's kDresidual.
struct ProjectionGrad {
  static constexpr In kX{0}, kGamma{1}, kBeta{2}, kMean{3}, kVariance{4};
  static constexpr size_t kOwnInputs = 5;
  static constexpr Out kDx{3}, kDgamma{4}, kDbeta{5};
  static constexpr bool kIsOptional = true;
  using Inner = std::variant<BatchNormGrad, MaskedNormGrad, FusedGradInput>;

  float epsilon;
  Inner inner;

  std::string_view label() const;
  Types infer(const InputTypes& in) const;
  int64_t flops() const;
  Overwrites overwrites() const;
};

// A BatchNormInference with a clamp, and then a MaxPool. kXOfWinners has the x that each result came from.
struct NormMaxPool {
  static constexpr In kX{0}, kGamma{1}, kBeta{2}, kMean{3}, kVariance{4};
  static constexpr Out kY{0}, kWinners{1}, kXOfWinners{2};
  static constexpr bool kIsOptional = true;

  InputNorm norm;
  Window window;

  std::string_view label() const { return "MaxPool"; }
  Types infer(const InputTypes& in) const;
};

// A MaxPoolGrad, and then a BatchNormGrad. Only winners have a gradient, so the norm's sums need only pooled tensors.
struct NormMaxPoolGrad {
  static constexpr In kDy{0}, kWinners{1}, kXOfWinners{2}, kX{3}, kGamma{4}, kBeta{5}, kMean{6}, kVariance{7};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2};
  static constexpr bool kIsOptional = true;

  InputNorm norm;
  Window window;

  std::string_view label() const { return "FusedBatchNormGradV3"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return {{kX, kDx}}; }
};

// A LayerNormGrad whose x has another reader. That reader's gradient, kBypass, is added to dx.
struct BypassedLayerNormGrad {
  static constexpr In kDy{0}, kX{1}, kGamma{2}, kBypass{3};
  static constexpr Out kDx{0}, kDgamma{1}, kDbeta{2};
  static constexpr bool kIsOptional = true;

  float epsilon;

  std::string_view label() const { return "LayerNormGrad"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return {{kBypass, kDx}}; }
};

}  // namespace cnnbench
