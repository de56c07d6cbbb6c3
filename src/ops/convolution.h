#pragma once

// Convolutions and dense layers, in their three passes.

#include "ops/activation.h"
#include "ops/value.h"
#include "ops/window.h"

namespace cnnbench {

// The geometry that the three passes share. The filter is H, W, inputs / groups, outputs.
// A dense layer is a convolution whose window is its whole input. Its filter is the same numbers as a matrix.
struct ConvolutionShape {
  Window window;
  int64_t inputs;
  int64_t outputs;
  int64_t groups = 1;
  bool dense = false;

  Shape input_shape() const { return window.input_shape(inputs); }
  Shape output_shape() const { return window.output_shape(outputs); }
  Shape filter_shape() const;
  int64_t fan_in() const { return window.taps() * inputs / groups; }
  int64_t flops() const { return 2 * window.output_pixels() * fan_in() * outputs; }
  // True if the output, in its memory order, is the matrix product of the input and the filter.
  bool is_matrix_product() const;
  // True if each pixel of the result comes from the same pixel of the input, and from all of its channels.
  bool is_pixelwise() const;
  // Turns a dense layer into a 1x1 convolution of one pixel. Other shapes stay as they are.
  ConvolutionShape flattened() const;
};

struct Convolution {
  static constexpr In kX{0}, kFilter{1}, kBias{2};
  static constexpr Out kY{0};

  ConvolutionShape shape;
  bool bias = false;
  Activation activation = Activation::kNone;  // Only a clamp has a gradient here, as its input is not kept.

  std::string_view label() const { return shape.dense ? "MatMul" : "Conv2D"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  int64_t flops() const { return shape.flops(); }
};

struct ConvolutionGradInput {
  static constexpr In kDy{0}, kFilter{1};
  static constexpr Out kDx{0};

  ConvolutionShape shape;

  std::string_view label() const { return shape.dense ? "MatMul" : "Conv2DBackpropInput"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

struct ConvolutionGradFilter {
  static constexpr In kX{0}, kDy{1};
  static constexpr Out kDfilter{0};

  ConvolutionShape shape;

  std::string_view label() const { return shape.dense ? "MatMul" : "Conv2DBackpropFilter"; }
  Types infer(const InputTypes& in) const;
  int64_t flops() const { return shape.flops(); }
};

}  // namespace cnnbench
