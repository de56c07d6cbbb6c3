#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "backend/program.h"

namespace cnnbench {

using Tensors = std::map<std::string, std::vector<double>>;

inline bool is_integer(const TensorType& type) { return type.dtype == DType::kI32 || type.dtype == DType::kI64; }

// The stored values that no node writes first.
Values inputs_of(const Graph& graph);

// Random numbers in -1..1 that `exact_in` holds exactly, for each floating-point input.
Tensors random_inputs(const Graph& graph, DType exact_in = DType::kF32);

// Runs the graph and returns its stored outputs. All memory starts as NaN, so that a read of what was never
// written shows, and a write past the end of a stored tensor fails the test.
Tensors evaluate(Backend& backend, const Graph& graph, const Tensors& inputs, const KernelChoices& choices = {},
                 int runs = 1);

// Whether each element is within `share` of its tensor's largest expected magnitude. NaN equals NaN.
testing::AssertionResult all_close(const Tensors& actual, const Tensors& expected, double share);

// Calls `check` once for each instruction set that our kernels can use on this machine.
void for_each_instruction_set(const std::function<void()>& check);

}  // namespace cnnbench
