#include "ops/rules.h"

namespace cnnbench {

Types FusedConvolution::infer(const InputTypes& in) const {
  require_count(in, norm ? 6 : 2);
  if (norm) require_per_channel(in, {kGamma, kBeta, kMean, kVariance}, shape.inputs);
  const TensorType statistic{accumulator_for(in[kX].dtype), {shape.outputs}};
  return {Convolution{shape}.infer({in[kX], in[kFilter]})[0], statistic, statistic};
}

Types FusedGradFilter::infer(const InputTypes& in) const {
  require_per_channel(in, {kGamma, kBeta, kMean, kVariance}, shape.inputs);
  return ConvolutionGradFilter{shape}.infer({in[kX], in[kDy]});
}

Types FusedGradInput::infer(const InputTypes& in) const {
  InputTypes for_norm{ConvolutionGradInput{shape}.infer({in[kDy], in[kFilter]})[0]};
  for_norm.insert(for_norm.end(), in.begin() + kX.index, in.end());
  return norm_gradient().infer(for_norm);
}

Overwrites FusedGradInput::overwrites() const {
  if (summed) return {{kX, kDx}, {kAddend, kDresidual}};
  return residual ? Overwrites{{kX, kDx}} : Overwrites{};
}

Types MaskedGradInput::infer(const InputTypes& in) const {
  return BiasGrad{activation}.infer({ConvolutionGradInput{shape}.infer({in[kDy], in[kFilter]})[0], in[kX]});
}

}  // namespace cnnbench
