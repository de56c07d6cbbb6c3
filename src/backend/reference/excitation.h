#pragma once

// The reference for squeeze-and-excite.

#include "backend/reference/fused_convolution.h"

namespace cnnbench::reference {

// Returns the element of `rows` that belongs to element i of x. `rows` has a row for each picture, or only one.
inline int64_t index_for_picture(int64_t i, const Tensor& x, const Tensor& rows) {
  return i / (x.size() / rows.rows()) * x.channels() + i % x.channels();
}

inline void run(const ScaleChannels& op, const Tensors& t) {
  const Tensor &x = t[op.kX], &scale = t[op.kScale];
  set_each(t[op.kY], [&](int64_t i) { return x[i] * scale[index_for_picture(i, x, scale)]; });
}

inline void run(const GatedConvolution& op, const Tensors& t) {
  const Between gated({DType::kF64, t[op.kX].type().shape});
  run(ScaleChannels{}, {{t[op.kX], t[op.kGates]}, {gated.tensor}});
  if (!op.residual)
    return run(Convolution{op.shape, true, op.activation}, {{gated.tensor, t[op.kFilter], t[op.kBias]}, t.outputs});
  run(ResidualConvolution{op.shape, op.activation},
      {{gated.tensor, t[op.kFilter], t[op.kBias], t[op.kResidual]}, t.outputs});
}

inline void run(const ScaleGrad& op, const Tensors& t) {
  const Tensor &x = t[op.kX], &dscale = t[op.kDscale];
  std::vector<double> sums(dscale.size());
  for (int64_t i = 0, size = x.size(); i < size; ++i) sums[index_for_picture(i, x, dscale)] += x[i] * t[op.kDy][i];
  dscale.set_all(sums);
}

inline void run(const FusedSqueeze& op, const Tensors& t) {
  const Between a(t[op.kX].type());
  normalise_input(op, op.norm, t, a.tensor);
  const Tensor& y = t[op.kY];
  const int64_t size = a.tensor.size(), pixels = size / y.size();
  std::vector<double> means(y.size());
  for (int64_t i = 0; i < size; ++i) means[index_for_picture(i, a.tensor, y)] += a.tensor[i] / pixels;
  y.set_all(means);
}

inline void run(const FusedExcite& op, const Tensors& t) {
  const Between a(t[op.kX].type());
  normalise_input(op, op.norm, t, a.tensor);
  run(ScaleChannels{}, {{a.tensor, t[op.kScale]}, t.outputs});
}

inline void run(const FusedGateGrad& op, const Tensors& t) {
  const Between a(t[op.kX].type());
  normalise_input(op, op.norm, t, a.tensor);
  run(ScaleGrad{}, {{a.tensor, t[op.kDy]}, t.outputs});
}

inline void run(const FusedExciteGrad& op, const Tensors& t) {
  const Tensor &dy = t[op.kDy], &scale = t[op.kScale];
  const int64_t pixels = dy.size() / scale.size();
  const Between da(dy.type());
  set_each(da.tensor, [&](int64_t i) {
    const int64_t own = index_for_picture(i, dy, scale);
    return dy[i] * scale[own] + t[op.kDmean][own] / pixels;
  });
  run(op.norm_gradient(), {{da.tensor, t[op.kX], t[op.kGamma], t[op.kBeta], t[op.kMean], t[op.kVariance]}, t.outputs});
}

}  // namespace cnnbench::reference
