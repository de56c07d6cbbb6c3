#pragma once

// Runs a small graph on any back end, so that its results can be compared with another's.

#include "backend/program.h"

namespace cnnbench {

using Tensors = std::map<std::string, std::vector<double>>;

inline bool is_integer(const TensorType& type) {
  return type.dtype == DType::kI32 || type.dtype == DType::kI64 || size_of(type.dtype) == 1;
}

// Fills each floating-point input with random numbers in -1..1 that `exact_in` holds exactly. Other inputs are zeros.
Tensors random_inputs(const Graph& graph, DType exact_in = DType::kF32);

// Runs the graph, each time from the same inputs, and returns the stored outputs of the last run. All memory starts as
// NaN, so that a read of what was never written shows. Throws if a kernel writes past the end of a stored tensor.
Tensors evaluate(Backend& backend, const Graph& graph, const Tensors& inputs, const KernelChoices& choices = {},
                 int runs = 1);

// Names the first element that is not within `share` of its tensor's largest expected magnitude. NaN equals NaN.
std::optional<std::string> first_difference(const Tensors& actual, const Tensors& expected, double share);

}  // namespace cnnbench
