#include "ops/rules.h"

namespace cnnbench {
namespace {

TensorType mask_for(const TensorType& y) {
  require(can_be_masked(y), "needs rows of whole mask bytes");
  return {DType::kU8, {y.rows(), y.channels() / elements_in_mask_byte(y.dtype)}};
}

}  // namespace

Types ResidualNorm::infer(const InputTypes& in) const {
  require_count(in, projects ? 10 : 6);
  const TensorType y = common_type({in[kX], in[kResidual]});
  require_per_channel(in, {kGamma, kBeta, kMean, kVariance}, y.channels());
  if (projects)
    require_per_channel(in, {Shortcut::kGamma, Shortcut::kBeta, Shortcut::kMean, Shortcut::kVariance}, y.channels());
  return gives_mask ? Types{y, mask_for(y)} : Types{y};
}

Types ResidualOnLoad::infer(const InputTypes& in) const {
  require(!norm.gives_mask, "gives no mask");
  const TensorType normalised = norm.infer({in.begin(), in.begin() + filter().index})[0];
  Types outputs = FusedConvolution{shape}.infer({normalised, in[filter()]});
  outputs.push_back(normalised);
  return outputs;
}

Types MaskedNormGrad::infer(const InputTypes& in) const {
  require(in[kMask] == mask_for(in[kDy]), "needs a bit for each gradient");
  InputTypes with_y = in;
  with_y.at(kMask.index) = in[kDy];
  return unmasked().infer(with_y);
}

std::string_view ProjectionGrad::label() const {
  return std::visit([](const auto& op) { return op.label(); }, inner);
}

Types ProjectionGrad::infer(const InputTypes& in) const {
  require(in.size() > kOwnInputs, "needs the tensors of the shortcut's batch norm");
  InputTypes others = in;
  InputTypes own = split_off(others, kOwnInputs);
  Types outputs = std::visit([&](const auto& op) { return op.infer(others); }, inner);
  require(outputs.size() == kDx.index + 1, "needs an op that gives a residual's gradient");
  own.insert(own.begin(), outputs.back());
  outputs.pop_back();
  for (const TensorType& type : BatchNormGrad{epsilon}.infer(own)) outputs.push_back(type);
  return outputs;
}

int64_t ProjectionGrad::flops() const {
  const auto* convolution = std::get_if<FusedGradInput>(&inner);
  return convolution == nullptr ? 0 : convolution->flops();
}

Overwrites ProjectionGrad::overwrites() const {
  return std::visit([](const auto& op) { return op.overwrites(); }, inner);
}

Types NormMaxPool::infer(const InputTypes& in) const {
  require(is_clamp(norm.activation), "takes only a clamp");
  const Types pooled = MaxPool{window}.infer({BatchNormInference{norm.epsilon}.infer(in)[0]});
  return {pooled[0], pooled[1], pooled[0]};
}

Types NormMaxPoolGrad::infer(const InputTypes& in) const {
  require(is_clamp(norm.activation), "takes only a clamp");
  InputTypes for_norm{MaxPoolGrad{window}.infer({common_type({in[kDy], in[kXOfWinners]}), in[kWinners]})[0]};
  for_norm.insert(for_norm.end(), in.begin() + kX.index, in.end());
  return BatchNormGrad{norm.epsilon}.infer(for_norm);
}

Types BypassedLayerNormGrad::infer(const InputTypes& in) const {
  return LayerNormGrad{epsilon}.infer({common_type({in[kDy], in[kBypass]}), in[kX], in[kGamma]});
}

}  // namespace cnnbench
