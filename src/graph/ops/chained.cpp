#include "graph/ops/chained.h"

#include <fmt/format.h>

#include "graph/ops/rules.h"

namespace cnnbench {
namespace {

void require_norm_from(const Types& inputs, int first, const ConvolutionShape& shape) {
  require_count(inputs, first + 4);
  for (int i = first; i < first + 4; ++i) require_per_channel(inputs[i], shape.inputs);
}

std::string chain_attributes(const ConvolutionShape& shape, const InputNorm& norm) {
  return fmt::format("{} after FusedBatchNormV3 {}", shape.window, norm.activation);
}

}  // namespace

Types ChainedConvolution::infer(const Types& inputs) const {
  norm ? require_norm_from(inputs, 2, shape) : require_count(inputs, 2);
  const TensorType statistic{accumulator_for(inputs[0].dtype), {shape.outputs}};
  return {Convolution{shape}.infer({inputs[0], inputs[1]})[0], statistic, statistic};
}

std::string ChainedConvolution::attributes() const {
  return (norm ? chain_attributes(shape, *norm) : format_as(shape.window)) + " with statistics";
}

Types ChainedGradFilter::infer(const Types& inputs) const {
  require_norm_from(inputs, 2, shape);
  return ConvolutionGradFilter{shape}.infer({inputs[0], inputs[1]});
}

std::string ChainedGradFilter::attributes() const { return chain_attributes(shape, norm); }

Types ChainedGradInput::infer(const Types& inputs) const {
  require_count(inputs, 7 + residual + summed);
  Types for_norm(inputs.begin() + 1, inputs.end());
  for_norm[0] = ConvolutionGradInput{shape}.infer({inputs[0], inputs[1]})[0];
  return norm_gradient().infer(for_norm);
}

std::string ChainedGradInput::attributes() const { return chain_attributes(shape, norm); }

Overwrites ChainedGradInput::overwrites() const {
  if (summed) return {{2, 0}, {8, 3}};
  return residual ? Overwrites{{2, 0}} : Overwrites{};
}

Types MaskedGradInput::infer(const Types& inputs) const {
  require_count(inputs, 3);
  return BiasGrad{activation}.infer({ConvolutionGradInput{shape}.infer({inputs[0], inputs[1]})[0], inputs[2]});
}

std::string MaskedGradInput::attributes() const { return fmt::format("{} after BiasAdd {}", shape.window, activation); }

}  // namespace cnnbench
