#include "ops/rules.h"

namespace cnnbench {

Shape ConvolutionShape::filter_shape() const {
  if (dense) return {fan_in(), outputs};
  return {window.rows.size, window.columns.size, inputs / groups, outputs};
}

bool ConvolutionShape::is_pixelwise() const {
  return groups == 1 && window.rows.is_cell_by_cell() && window.columns.is_cell_by_cell();
}

bool ConvolutionShape::is_matrix_product() const {
  const bool pointwise = window.taps() == 1 && window.rows.stride == 1;
  return groups == 1 && (pointwise || dense);
}

ConvolutionShape ConvolutionShape::flattened() const {
  if (!dense) return *this;
  return {{{.shape = {window.batch, 1, 1, fan_in()}}, 1, 1, Padding::kValid}, fan_in(), outputs};
}

Types Convolution::infer(const InputTypes& in) const {
  require_count(in, 2 + bias);
  require(shape.inputs % shape.groups == 0 && shape.outputs % shape.groups == 0, "needs whole groups of channels");
  require(in[kX].shape == shape.input_shape(), "needs the input that its window was made for");
  require(in[kFilter].shape == shape.filter_shape(), "needs a filter that fits its window and channels");
  if (bias) require_per_channel(in, {kBias}, shape.outputs);
  return {{in[kX].dtype, shape.output_shape()}};
}

Gradients Convolution::gradients(GraphBuilder& graph, const Node& node, Value dy) const {
  require(is_clamp(activation), "has no gradient with this activation");
  Gradients result(node.inputs.size());
  if (bias && activation != Activation::kNone) {
    const Values both = graph.add(node.layer, BiasGrad{activation}, {dy, node[kY]});
    result[kBias.index] = both[BiasGrad::kDbias.index];
    dy = both[BiasGrad::kDx.index];
  } else if (bias) {
    result[kBias.index] = graph.apply(node.layer, BiasGrad{}, {dy});
  } else if (activation != Activation::kNone) {
    dy = graph.apply(node.layer, ActivateGrad{activation}, {dy, node[kY]});
  }
  // The filter's gradient comes first. It may be the last to read x, whose memory dx can then take.
  result[kFilter.index] = graph.apply(node.layer, ConvolutionGradFilter{shape}, {node[kX], dy});
  result[kX.index] = graph.apply(node.layer, ConvolutionGradInput{shape}, {dy, node[kFilter]});
  return result;
}

Types ConvolutionGradInput::infer(const InputTypes& in) const {
  require(in[kDy].shape == shape.output_shape() && in[kFilter].shape == shape.filter_shape(), "needs dy and a filter");
  return {{in[kDy].dtype, shape.input_shape()}};
}

Types ConvolutionGradFilter::infer(const InputTypes& in) const {
  require(in[kX].shape == shape.input_shape() && in[kDy].shape == shape.output_shape(), "needs x and dy");
  return {{accumulator_for(in[kX].dtype), shape.filter_shape()}};
}

}  // namespace cnnbench
