#pragma once

#include <optional>
#include <span>

#include "backend/program.h"
#include "results/record.h"

namespace cnnbench {

// The bottleneck is where most of the time of `steps` went: waiting for input, launches that do much arithmetic for
// each byte of their operands, or launches that do little. `launch_seconds` is from one step of `program`.
Efficiency judge_efficiency(const Program& program, std::span<const double> launch_seconds,
                            std::span<const StepRecord> steps, std::optional<double> peak_flops);

}  // namespace cnnbench
