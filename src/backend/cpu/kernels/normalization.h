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
  const void* dz;  // After a clamp and no residual, this may be dy.
  void* dx;
  float* dgamma;
  float* dbeta;
  void* scratch;  // A ChannelScratch with the scale as its first shared array, and the sums of dz and dz * (x - mean).
  const void* bypass = nullptr;
  int64_t bypass_channels = 0;
};

// Returns the second pass of an op that has the operands of a BatchNormGrad.
template <class O>
SecondPass second_pass_of(const O& op, float epsilon, const OpSignature& signature, const Operands& io,
                          const void* dz) {
  SecondPass pass{norm_of(op, io, epsilon), io[op.kX], dz, io[op.kDx], io.get<float>(op.kDgamma),
                  io.get<float>(op.kDbeta), io.scratch};
  if constexpr (requires { op.bypassed; }) {
    if (op.bypassed) pass.bypass = io[op.kBypass], pass.bypass_channels = signature[op.kBypass].channels();
  }
  return pass;
}

void finish_batch_norm_grad(const BatchNormGrad& op, const TensorType& type, const SecondPass& pass);

}  // namespace cnnbench::cpu
