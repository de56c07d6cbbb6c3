#pragma once

// The SIMD half of our int8 convolutions.

#include "backend/cpu/int8/plan.h"
#include "backend/cpu/kernels/levels.h"

namespace cnnbench::cpu {

// The operands of a QuantizedConvolution. Those that it lacks are null.
struct Int8Operands {
  const uint8_t* x;
  LevelVectors x_levels;
  const int32_t* packed_filter;
  const float* filter_scales;
  const float* bias;
  LevelVectors sum_levels;
  const void* residual;
  LevelVectors residual_levels;
  Activation activation;
  void* result;
  LevelVectors result_levels;
};

// Whether the instruction set adds four products of bytes in 32 bits, so that any filter suits Int8Method::kBytes.
bool has_byte_products();
// Runs on all threads.
void convolve(const Int8Plan& plan, const Int8Operands& operands, int32_t* scratch);

}  // namespace cnnbench::cpu
