#pragma once

#include "graph/ops/elementwise.h"
#include "graph/window.h"

namespace cnnbench {

// What the three passes of a convolution share. The filter is H, W, inputs / groups, outputs.
// A dense layer is a convolution whose window is its whole input; its filter is the same numbers as a matrix.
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
  // Whether the output, as it lies in memory, is the input as a matrix times the filter as a matrix.
  bool is_matrix_product() const;
  bool operator==(const ConvolutionShape&) const = default;
};

// x, filter[, bias] -> y
struct Convolution {
  ConvolutionShape shape;
  bool bias = false;
  Activation activation = Activation::kNone;

  std::string_view type() const { return shape.dense ? "MatMul" : "Conv2D"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  std::string attributes() const;
  int64_t flops() const { return shape.flops(); }
  bool operator==(const Convolution&) const = default;
};

// dy, filter -> dx
struct ConvolutionGradInput {
  ConvolutionShape shape;

  std::string_view type() const { return shape.dense ? "MatMul" : "Conv2DBackpropInput"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const { return format_as(shape.window) + " input gradient"; }
  int64_t flops() const { return shape.flops(); }
  bool operator==(const ConvolutionGradInput&) const = default;
};

// x, dy -> dfilter
struct ConvolutionGradFilter {
  ConvolutionShape shape;

  std::string_view type() const { return shape.dense ? "MatMul" : "Conv2DBackpropFilter"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const { return format_as(shape.window) + " filter gradient"; }
  int64_t flops() const { return shape.flops(); }
  bool operator==(const ConvolutionGradFilter&) const = default;
};

}  // namespace cnnbench
