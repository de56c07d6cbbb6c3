#pragma once

#include "train/efficiency.h"

namespace cnnbench {

// For --profile: a row for each kind of launch in one step, the most time first. Launches are of a kind if they run the
// same kernel on operands of the same sizes.
void log_profile(const Program& program, std::span<const double> launch_seconds, const Ceilings& ceilings);

}  // namespace cnnbench
