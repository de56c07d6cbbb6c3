#include "ops/rules.h"

namespace cnnbench {

Types FusedConvolution::infer(const InputTypes& in) const {
  require_count(in, norm ? 6 : 2);
  if (norm) require_per_channel(in, {kGamma, kBeta, kMean, kVariance}, shape.inputs);
  const TensorType statistic{accumulator_for(in[kX].dtype), {shape.outputs}};
  return {Convolution{shape}.infer({in[kX], in[kFilter]})[0], statistic, statistic};
}

Types ResidualConvolution::infer(const InputTypes& in) const {
  return {common_type({Convolution{shape, true}.infer({in[kX], in[kFilter], in[kBias]})[0], in[kResidual]})};
}

Types GatedConvolution::infer(const InputTypes& in) const {
  require_count(in, residual ? 5 : 4);
  require(shape.is_pixelwise() && in[kGates].rows() == shape.window.batch,
          "needs a 1x1 filter, and a row of gates for each picture");
  const TensorType gated = ScaleChannels{}.infer({in[kX], in[kGates]})[0];
  const TensorType y = Convolution{shape, true}.infer({gated, in[kFilter], in[kBias]})[0];
  return {residual ? common_type({y, in[kResidual]}) : y};
}

Types ExpandedDepthwise::infer(const InputTypes& in) const {
  return depthwise.infer(
      {expansion.infer({in[kX], in[kExpansionFilter], in[kExpansionBias]})[0], in[kFilter], in[kBias]});
}

Types FusedGradFilter::infer(const InputTypes& in) const {
  require_per_channel(in, {kGamma, kBeta, kMean, kVariance}, shape.inputs);
  return ConvolutionGradFilter{shape}.infer({in[kX], in[kDy]});
}

Types FusedGradInput::infer(const InputTypes& in) const {
  InputTypes for_norm{ConvolutionGradInput{shape}.infer({in[kDy], in[kFilter]})[0]};
  for_norm.insert(for_norm.end(), in.begin() + kX.index, in.end());
  Types outputs = norm_gradient().infer(for_norm);
  require(!residual || !gives_dfilter, "gives the filter's gradient only without a residual");
  if (gives_dfilter) outputs.push_back(ConvolutionGradFilter{shape}.infer({in[kX], in[kDy]})[0]);
  return outputs;
}

Overwrites FusedGradInput::overwrites() const {
  if (defers) return summed ? Overwrites{{kAddend, kDx}} : Overwrites{};
  if (summed) return {{kX, kDx}, {kAddend, kDresidual}};
  return residual ? Overwrites{{kX, kDx}} : Overwrites{};
}

Types MaskedGradInput::infer(const InputTypes& in) const {
  return BiasGrad{activation}.infer({ConvolutionGradInput{shape}.infer({in[kDy], in[kFilter]})[0], in[kX]});
}

std::string_view GradientOnLoad::label() const {
  return std::visit([](const auto& op) { return op.label(); }, inner);
}

Types GradientOnLoad::infer(const InputTypes& in) const {
  require(in.size() > kOwnInputs, "needs the tensors of a batch norm's gradient");
  InputTypes others = in;
  const InputTypes own = split_off(others, kOwnInputs);
  require_per_channel(own, {kGamma, kMean, kVariance, kDgamma, kDbeta}, own[kX].channels());
  return std::visit(
      [&](const auto& op) {
        common_type({own[kX], others[op.kDy]});
        return op.infer(others);
      },
      inner);
}

int64_t GradientOnLoad::flops() const {
  return std::visit([](const auto& op) { return op.flops(); }, inner);
}

Overwrites GradientOnLoad::overwrites() const {
  const auto* op = std::get_if<FusedGradInput>(&inner);
  return op == nullptr ? Overwrites{} : op->overwrites();
}

}  // namespace cnnbench
