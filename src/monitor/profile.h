#pragma once

// Prints the table of --profile.

#include "monitor/efficiency.h"

namespace cnnbench {

// The table has a row for each kind of launch in one step, sorted by time, longest first. Launches are of the same kind
// if they run the same kernel on operands of the same sizes.
void log_profile(const Program& program, std::span<const double> launch_seconds, const Ceilings& ceilings);

}  // namespace cnnbench
