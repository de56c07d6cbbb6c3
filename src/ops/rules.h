#pragma once

// Helpers for writing shape rules. Graph::add completes a message with the op, the layer and the types received.

#include "ops/expr.h"

namespace cnnbench {

inline void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

inline void require_count(const InputTypes& in, int count) {
  if (std::ssize(in) != count) throw std::logic_error("needs " + std::to_string(count) + " inputs");
}

inline void require_per_channel(const InputTypes& in, std::initializer_list<In> vectors, int64_t channels) {
  for (const In vector : vectors) require(in[vector].shape == Shape{channels}, "needs one value for each channel");
}

// Sums, statistics and the gradients of weights are never kept in 16 bits.
inline DType accumulator_for(DType dtype) { return dtype == DType::kF64 ? DType::kF64 : DType::kF32; }

inline TensorType only_type(const InputTypes& in) {
  require_count(in, 1);
  return in.front();
}

inline TensorType common_type(const InputTypes& in) {
  require_count(in, 2);
  require(in.front() == in.back(), "needs two inputs of one type");
  return in.front();
}

}  // namespace cnnbench
