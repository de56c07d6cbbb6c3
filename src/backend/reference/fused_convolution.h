#pragma once

// The reference for the fused convolutions. Each runs the ops that it stands for, one after the other.

#include "backend/reference/convolution.h"
#include "backend/reference/normalization.h"

namespace cnnbench::reference {

// A tensor between two of those ops, rounded as it would be if it were stored.
struct Between {
  explicit Between(const TensorType& type) : bytes(type.bytes()), tensor(type, bytes.data()) {}

  std::vector<std::byte> bytes;
  Tensor tensor;
};

template <class O>
void normalise_input(const O& op, const InputNorm& norm, const Tensors& t, const Tensor& result) {
  run(BatchNormInference{norm.epsilon, norm.activation},
      {{t[op.kX], t[op.kGamma], t[op.kBeta], t[op.kMean], t[op.kVariance]}, {result}});
}

inline void run(const FusedConvolution& op, const Tensors& t) {
  const Between normal(t[op.kX].type());
  if (op.norm) normalise_input(op, *op.norm, t, normal.tensor);
  run(Convolution{op.shape}, {{op.norm ? normal.tensor : t[op.kX], t[op.kFilter]}, {t[op.kY]}});
  const Statistics statistics = statistics_of(t[op.kY]);
  t[op.kMeanOfY].set_all(statistics.mean);
  t[op.kVarianceOfY].set_all(statistics.variance);
}

inline void run(const ResidualConvolution& op, const Tensors& t) {
  const Between sum({DType::kF64, t[op.kY].type().shape});
  run(Convolution{op.shape, true}, {{t[op.kX], t[op.kFilter], t[op.kBias]}, {sum.tensor}});
  run(Add{op.activation}, {{sum.tensor, t[op.kResidual]}, t.outputs});
}

inline void run(const ExpandedDepthwise& op, const Tensors& t) {
  const Between wide({DType::kF64, op.expansion.shape.output_shape()});
  run(op.expansion, {{t[op.kX], t[op.kExpansionFilter], t[op.kExpansionBias]}, {wide.tensor}});
  run(op.depthwise, {{wide.tensor, t[op.kFilter], t[op.kBias]}, t.outputs});
}

inline void run(const FusedGradFilter& op, const Tensors& t) {
  const Between normal(t[op.kX].type());
  normalise_input(op, op.norm, t, normal.tensor);
  run(ConvolutionGradFilter{op.shape}, {{normal.tensor, t[op.kDy]}, t.outputs});
}

inline void run(const FusedGradInput& op, const Tensors& t) {
  if (op.gives_dfilter) {
    run(FusedGradFilter{op.shape, op.norm},
        {{t[op.kX], t[op.kDy], t[op.kGamma], t[op.kBeta], t[op.kMean], t[op.kVariance]}, {t[op.kDfilter]}});
  }
  const Between dnormal(t[op.kX].type());
  run(ConvolutionGradInput{op.shape}, {{t[op.kDy], t[op.kFilter]}, {dnormal.tensor}});
  Tensors for_norm{{dnormal.tensor}, t.outputs};
  for_norm.inputs.insert(for_norm.inputs.end(), t.inputs.begin() + op.kX.index, t.inputs.end());
  run(op.norm_gradient(), for_norm);
}

inline void run(const MaskedGradInput& op, const Tensors& t) {
  const Between dx(t[op.kX].type());
  run(ConvolutionGradInput{op.shape}, {{t[op.kDy], t[op.kFilter]}, {dx.tensor}});
  run(BiasGrad{op.activation}, {{dx.tensor, t[op.kX]}, t.outputs});
}

inline void run(const GradientOnLoad& op, const Tensors& t) {
  Tensors others = t;
  const Tensors own{split_off(others.inputs, op.kOwnInputs)};
  const Tensor& x = own[op.kX];
  const Between dy(x.type());
  std::visit(
      [&](const auto& inner) {
        set_each(dy.tensor, [&](int64_t i) {
          const int64_t c = i % x.channels();
          const double deviation = std::sqrt(own[op.kVariance][c] + op.epsilon),
                       normal = (x[i] - own[op.kMean][c]) / deviation;
          return own[op.kGamma][c] / deviation *
                 (t[inner.kDy][i] - (own[op.kDbeta][c] + normal * own[op.kDgamma][c]) / x.rows());
        });
        others.inputs[inner.kDy.index] = dy.tensor;
        run(inner, others);
      },
      op.inner);
}

}  // namespace cnnbench::reference
