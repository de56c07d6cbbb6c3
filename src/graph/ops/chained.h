#pragma once

#include <optional>

#include "graph/ops/batch_norm.h"
#include "graph/ops/convolution.h"

// Convolutions that do part of the work of the ops beside them, to save passes over memory. Only rewrites make
// them, after the gradients are added. "norm" stands for the four inputs gamma, beta, mean and variance.
namespace cnnbench {

// The batch norm and activation that a convolution's input goes through first.
struct InputNorm {
  float epsilon;
  Activation activation;
  bool operator==(const InputNorm&) const = default;
};

// x, filter[, norm] -> y, the mean of y, its variance
struct ChainedConvolution {
  ConvolutionShape shape;
  std::optional<InputNorm> norm;

  std::string_view type() const { return "Conv2D"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
  bool operator==(const ChainedConvolution&) const = default;
};

// x, dy, norm -> dfilter
struct ChainedGradFilter {
  ConvolutionShape shape;
  InputNorm norm;

  std::string_view type() const { return "Conv2DBackpropFilter"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
  bool operator==(const ChainedGradFilter&) const = default;
};

// dy, filter, x, norm[, y[, addend]] -> dx, dgamma, dbeta[, dresidual]
// A ConvolutionGradInput and then a BatchNormGrad, which has the meaning of the flags.
struct ChainedGradInput {
  ConvolutionShape shape;
  InputNorm norm;
  bool residual = false;
  bool summed = false;

  BatchNormGrad norm_gradient() const { return {norm.epsilon, norm.activation, residual, summed}; }

  std::string_view type() const { return "Conv2DBackpropInput"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
  Overwrites overwrites() const;
  bool operator==(const ChainedGradInput&) const = default;
};

// dy, filter, x -> dbias, dx
// A ConvolutionGradInput and then the BiasGrad of the layer before, whose activation gave x.
struct MaskedGradInput {
  ConvolutionShape shape;
  Activation activation;

  std::string_view type() const { return "Conv2DBackpropInput"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
  bool operator==(const MaskedGradInput&) const = default;
};

}  // namespace cnnbench
