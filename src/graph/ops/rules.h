#pragma once

#include <stdexcept>
#include <string>

#include "graph/graph.h"

// Helpers for writing shape rules. Graph::add completes the message with the op, the layer and the types received.
namespace cnnbench {

inline void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

inline void require_count(const Types& inputs, int count) {
  if (std::ssize(inputs) != count) throw std::logic_error("needs " + std::to_string(count) + " inputs");
}

inline void require_per_channel(const TensorType& vector, int64_t channels) {
  require(vector.shape == Shape{channels}, "needs one value for each channel");
}

// Sums, statistics and the gradients of weights are never kept in 16 bits.
inline DType accumulator_for(DType dtype) { return dtype == DType::kF64 ? DType::kF64 : DType::kF32; }

inline TensorType common_type(const Types& inputs) {
  require_count(inputs, 2);
  require(inputs[0] == inputs[1], "needs two inputs of one type");
  return inputs[0];
}

}  // namespace cnnbench
