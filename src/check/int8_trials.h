#pragma once

// Trials of the int8 ops. Their scales are powers of two, so a right kernel gives the reference's bytes exactly.

#include "check/trials.h"

namespace cnnbench {

struct Int8Data {
  bool has_levels_for_each_channel = false;
  // If true, all bytes and weights are at an end of their range, which makes the largest sums that can occur.
  bool is_extreme = false;
};

Trial int8_trial(std::string name, const QuantizedConvolution& op, Int8Data data = {});
std::vector<Trial> int8_trials();

}  // namespace cnnbench
