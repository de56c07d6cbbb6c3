#pragma once

// This file has the parts of batch norm's sweeps that the fused squeeze-and-excite kernels use too.

#include "backend/cuda/kernels/sweep.h"

namespace cnnbench::cuda {

DEVICE float inverse_deviation(const Norm& norm, int64_t c) { return 1 / sqrtf(norm.variance[c] + norm.epsilon); }

// Both passes use this, so that the backward pass recomputes exactly the y that the forward pass stored.
struct Affine {
  static DEVICE Affine of(const Norm& norm, int64_t c) {
    return {norm.mean[c], norm.gamma[c] * inverse_deviation(norm, c), norm.beta[c]};
  }
  DEVICE float operator()(float x) const { return fmaf(x - mean, scale, beta); }

  float mean;
  float scale;
  float beta;
};

// x, dy[, y[, a second dy]] -> the sums of dz, the gradient before the activation. With y it also writes dz.
template <int kCount, class Function = Clamp>
struct SumGradients {
  static constexpr int kInputs = kCount, kSums = 2;
  static constexpr bool kWrites = kCount > 2;

  DEVICE Affine channel(int c) const { return Affine::of(norm, c); }
  DEVICE float operator()(const Affine& affine, const float* in, float* sums) const {
    const float dy = kCount == 4 ? in[1] + in[kCount - 1] : in[1];
    const float dz = function.gradient(dy, kWrites ? in[kWrites ? 2 : 0] : affine(in[0]));
    sums[0] += dz;
    sums[1] += dz * (in[0] - affine.mean);
    return dz;
  }

  Norm norm;
  Function function;
};

// x, dy -> dx = scale * dz - constant - slope * (x - mean)
template <class Function>
struct InputGradient {
  static constexpr int kInputs = 2, kSums = 0;
  static constexpr bool kWrites = true;
  struct Channel {
    Affine affine;
    float constant;
    float slope;
  };

  DEVICE Channel channel(int c) const {
    const Affine affine = Affine::of(norm, c);
    return {affine, affine.scale * dbeta[c] / rows, affine.scale * dgamma[c] * inverse_deviation(norm, c) / rows};
  }
  DEVICE float operator()(const Channel& c, const float* in, float* /*sums*/) const {
    const float dz = function.gradient(in[1], c.affine(in[0]));
    return c.affine.scale * dz - c.constant - c.slope * (in[0] - c.affine.mean);
  }

  Norm norm;
  Function function;
  const float* dgamma;
  const float* dbeta;
  float rows;
};

// Turns the partial sums that SumGradients left in `scratch` into the gradients of gamma and beta.
void add_up_gradients(Stream& stream, const void* scratch, int64_t parts, int64_t channels, const Norm& norm,
                      float* dgamma, float* dbeta);

}  // namespace cnnbench::cuda
