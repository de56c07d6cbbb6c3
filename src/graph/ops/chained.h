#pragma once

#include <optional>

#include "graph/ops/convolution.h"

// Convolutions that do part of the work of the batch norms beside them, to save passes over memory. Only rewrites make
// them, after the gradients are added. "norm" stands for the four inputs gamma, beta, mean and variance.
namespace cnnbench {

// The batch norm and activation that a convolution's input goes through first.
struct InputNorm {
  float epsilon;
  Activation activation;
};

// x, filter[, norm] -> y, the mean of y, its variance
struct ChainedConvolution {
  ConvolutionShape shape;
  std::optional<InputNorm> norm;

  std::string_view type() const { return "Conv2D"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
};

// x, dy, norm -> dfilter
struct ChainedGradFilter {
  ConvolutionShape shape;
  InputNorm norm;

  std::string_view type() const { return "Conv2DBackpropFilter"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
};

// dy, filter, x, norm -> dx, dgamma, dbeta
struct ChainedGradInput {
  ConvolutionShape shape;
  InputNorm norm;

  std::string_view type() const { return "Conv2DBackpropInput"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
};

}  // namespace cnnbench
