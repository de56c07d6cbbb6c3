#include "graph/ops/convolution.h"

#include <fmt/format.h>

#include "graph/ops/rules.h"

namespace cnnbench {

Shape ConvolutionShape::filter_shape() const {
  if (dense) return {fan_in(), outputs};
  return {window.rows.size, window.columns.size, inputs / groups, outputs};
}

bool ConvolutionShape::is_matrix_product() const {
  const bool pointwise = window.taps() == 1 && window.rows.stride == 1;
  return groups == 1 && (pointwise || dense);
}

Types Convolution::infer(const Types& inputs) const {
  require_count(inputs, bias ? 3 : 2);
  require(shape.inputs % shape.groups == 0 && shape.outputs % shape.groups == 0, "needs whole groups of channels");
  require(inputs[0].shape == shape.input_shape(), "needs the input that its window was made for");
  require(inputs[1].shape == shape.filter_shape(), "needs a filter that fits its window and channels");
  if (bias) require_per_channel(inputs[2], shape.outputs);
  return {{inputs[0].dtype, shape.output_shape()}};
}

Gradients Convolution::gradients(Graph& graph, const Node& node, Value dy) const {
  Gradients result(node.inputs.size());
  if (bias && activation != Activation::kNone) {
    const Values both = graph.add(node.layer, BiasGrad{activation}, {dy, node.outputs[0]});
    result[2] = both[0];
    dy = both[1];
  } else if (bias) {
    result[2] = graph.apply(node.layer, BiasGrad{}, {dy});
  } else if (activation != Activation::kNone) {
    dy = graph.apply(node.layer, ActivateGrad{activation}, {dy, node.outputs[0]});
  }
  // The filter's gradient first: it may be the last to read x, whose memory dx can then take.
  result[1] = graph.apply(node.layer, ConvolutionGradFilter{shape}, {node.inputs[0], dy});
  result[0] = graph.apply(node.layer, ConvolutionGradInput{shape}, {dy, node.inputs[1]});
  return result;
}

std::string Convolution::attributes() const {
  return fmt::format("{}{}{}", shape.window, bias ? " BiasAdd" : "",
                     activation == Activation::kNone ? "" : fmt::format(" {}", activation));
}

Types ConvolutionGradInput::infer(const Types& inputs) const {
  require_count(inputs, 2);
  require(inputs[0].shape == shape.output_shape() && inputs[1].shape == shape.filter_shape(),
          "needs dy and the filter");
  return {{inputs[0].dtype, shape.input_shape()}};
}

Types ConvolutionGradFilter::infer(const Types& inputs) const {
  require_count(inputs, 2);
  require(inputs[0].shape == shape.input_shape() && inputs[1].shape == shape.output_shape(), "needs x and dy");
  return {{accumulator_for(inputs[0].dtype), shape.filter_shape()}};
}

}  // namespace cnnbench
