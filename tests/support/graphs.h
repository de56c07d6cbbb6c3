#pragma once

#include <functional>

#include <gtest/gtest.h>

#include "check/trials.h"

namespace cnnbench {

// Whether each element is within `share` of its tensor's largest expected magnitude. NaN equals NaN.
testing::AssertionResult all_close(const Tensors& actual, const Tensors& expected, double share);

// Calls `check` once for each instruction set that our kernels can use on this machine.
void for_each_instruction_set(const std::function<void()>& check);

}  // namespace cnnbench
