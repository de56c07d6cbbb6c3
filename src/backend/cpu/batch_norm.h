#pragma once

#include <cmath>
#include <span>

#include "backend/kernel.h"

// The parts of batch norm that the convolutions beside it share.
namespace cnnbench::cpu {

// Every pass takes it from here, so that the backward ones find the same y, bit for bit, as the forward one.
inline float inverse_deviation(float variance, float epsilon) { return 1 / std::sqrt(variance + epsilon); }

inline void write_scale(const float* gamma, const float* variance, float epsilon, int64_t channels, float* scale) {
  for (int64_t c = 0; c < channels; ++c) scale[c] = gamma[c] * inverse_deviation(variance[c], epsilon);
}

// The second pass of the gradient. `forward` has x, gamma, beta, mean and variance, and `io` the op's outputs.
// The scratch space is a ChannelScratch with the scale as its first shared array, and the sums of dz, the gradient
// before the activation, and of dz times (x - mean). `gradient` is dz or, if there is no residual, may be dy.
void finish_batch_norm_grad(const BatchNormGrad& op, const TensorType& type, const void* gradient,
                            std::span<void* const> forward, const Operands& io);

}  // namespace cnnbench::cpu
