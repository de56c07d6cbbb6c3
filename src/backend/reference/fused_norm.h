#pragma once

// The reference for the fused norms. Each runs the ops that it stands for, one after the other.

#include "backend/reference/fused_convolution.h"
#include "backend/reference/pooling.h"

namespace cnnbench::reference {

inline void run(const ResidualNorm& op, const Tensors& t) {
  using Shortcut = ResidualNorm::Shortcut;
  const Tensor& y = t[op.kY];
  const Between projected({DType::kF64, y.type().shape});
  if (op.projects) {
    run(BatchNormInference{op.epsilon},
        {{t[op.kResidual], t[Shortcut::kGamma], t[Shortcut::kBeta], t[Shortcut::kMean], t[Shortcut::kVariance]},
         {projected.tensor}});
  }
  run(BatchNormInference{op.epsilon, Activation::kRelu, true},
      {{t[op.kX], t[op.kGamma], t[op.kBeta], t[op.kMean], t[op.kVariance],
        op.projects ? projected.tensor : t[op.kResidual]},
       {y}});
  if (!op.gives_mask) return;
  const int64_t bits = elements_in_mask_byte(y.type().dtype);
  set_each(t[op.kMask], [&](int64_t byte) {
    int mask = 0;
    for (int k = 0; k < bits; ++k) mask |= y[byte * bits + k] <= 0 ? 0 : 1 << k;
    return mask;
  });
}

inline void run(const ResidualOnLoad& op, const Tensors& t) {
  run(op.norm, {t.inputs, {t[op.kNormalised]}});
  run(FusedConvolution{op.shape}, {{t[op.kNormalised], t[op.filter()]}, t.outputs});
}

inline void run(const MaskedNormGrad& op, const Tensors& t) {
  const Between passes(t[op.kDy].type());
  const int64_t bits = elements_in_mask_byte(t[op.kDy].type().dtype);
  set_each(passes.tensor, [&](int64_t i) { return static_cast<int>(t[op.kMask][i / bits]) >> (i % bits) & 1; });
  Tensors with_y = t;
  with_y.inputs[op.kMask.index] = passes.tensor;
  run(op.unmasked(), with_y);
}

inline void run(const ProjectionGrad& op, const Tensors& t) {
  Tensors others = t;
  Tensors own{split_off(others.inputs, op.kOwnInputs), {t[op.kDx], t[op.kDgamma], t[op.kDbeta]}};
  std::visit([&](const auto& inner) { run(inner, others); }, op.inner);
  own.inputs.insert(own.inputs.begin(), t[op.kDx]);
  run(BatchNormGrad{op.epsilon}, own);
}

inline void run(const NormMaxPool& op, const Tensors& t) {
  const Between normal(t[op.kX].type());
  normalise_input(op, op.norm, t, normal.tensor);
  run(MaxPool{op.window}, {{normal.tensor}, t.outputs});
  for_each_cell(op.window, t[op.kX].channels(), [&](int64_t yi, int64_t xi, int64_t tap) {
    if (t[op.kWinners][yi] == tap) t[op.kXOfWinners].set(yi, t[op.kX][xi]);
  });
}

inline void run(const NormMaxPoolGrad& op, const Tensors& t) {
  const Between dnormal({DType::kF64, t[op.kX].type().shape});
  run(MaxPoolGrad{op.window}, {{t[op.kDy], t[op.kWinners]}, {dnormal.tensor}});
  run(BatchNormGrad{op.norm.epsilon, op.norm.activation},
      {{dnormal.tensor, t[op.kX], t[op.kGamma], t[op.kBeta], t[op.kMean], t[op.kVariance]}, t.outputs});
}

inline void run(const BypassedLayerNormGrad& op, const Tensors& t) {
  const Between dx({DType::kF64, t[op.kX].type().shape});
  run(LayerNormGrad{op.epsilon}, {t.inputs, {dx.tensor, t[op.kDgamma], t[op.kDbeta]}});
  run(Add{}, {{dx.tensor, t[op.kBypass]}, {t[op.kDx]}});
}

}  // namespace cnnbench::reference
