#pragma once

// The parts of batch norm that the fused convolutions share.

#include <cmath>

#include "backend/kernel.h"

namespace cnnbench::cpu {

// All passes use this function, so that the backward pass recomputes exactly the y of the forward pass.
inline float inverse_deviation(float variance, float epsilon) { return 1 / std::sqrt(variance + epsilon); }

inline void write_scale(const Norm& norm, int64_t channels, float* scale) {
  for (int64_t c = 0; c < channels; ++c) scale[c] = norm.gamma[c] * inverse_deviation(norm.variance[c], norm.epsilon);
}

// The operands of the gradient's second pass. Here dz is the gradient before the activation.
struct SecondPass {
  Norm norm;
  const void* x;
  const void* dz;  // Without a residual, this may be dy.
  void* dx;
  float* dgamma;
  float* dbeta;
  void* scratch;  // A ChannelScratch with the scale as its first shared array, and the sums of dz and dz * (x - mean).
};
void finish_batch_norm_grad(const BatchNormGrad& op, const TensorType& type, const SecondPass& pass);

}  // namespace cnnbench::cpu
