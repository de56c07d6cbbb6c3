#pragma once

// This file has the parts of batch norm's sweeps that the fused kernels use too.

#include "backend/cuda/kernels/sweep.h"

namespace cnnbench::cuda {

DEVICE float inverse_deviation(const Norm& norm, int64_t c) { return 1 / sqrtf(norm.variance[c] + norm.epsilon); }

// A NaN passes through.
DEVICE float variance_from(double mean_square, double mean) {
  const double variance = mean_square - mean * mean;
  return variance < 0 ? 0 : variance;
}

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

struct NoActivation {
  DEVICE float gradient(float dy, float /*x*/) const { return dy; }
};

// x, dy -> the sums of dz, the gradient before the activation
template <class Function>
struct SumGradients {
  static constexpr int kInputs = 2, kSums = 2;
  static constexpr bool kWrites = false;

  DEVICE Affine channel(int c) const { return Affine::of(norm, c); }
  DEVICE float operator()(const Affine& affine, const float* in, float* sums) const {
    const float dz = function.gradient(in[1], affine(in[0]));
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

template <class O, class Function>
InputGradient<Function> input_gradient_of(const O& op, const Operands& io, float epsilon, int64_t rows,
                                          Function function) {
  return {norm_of(op, io, epsilon), function, io.get<float>(op.kDgamma), io.get<float>(op.kDbeta),
          static_cast<float>(rows)};
}

// Turns the partial sums that SumGradients left in `scratch` into the gradients of gamma and beta.
void add_up_gradients(Stream& stream, const void* scratch, int64_t parts, int64_t channels, const Norm& norm,
                      float* dgamma, float* dbeta);

}  // namespace cnnbench::cuda
