#pragma once

// Decides what passes and what fails in a comparison or a suite. Without a limit, speeds are not judged.

#include "report/page/report.h"
#include "report/sections.h"

namespace cnnbench {

// The message of a speed that is below the limit, but passes, ends with this.
inline constexpr std::string_view kExcusedByNoise = ", which is below the limit, but noise can explain that";

std::vector<TestCase> judge_comparison(Setups a, Setups b, Pairs pairs, std::optional<double> limit);
// The limit is for each variant over its plain set-up.
std::vector<TestCase> judge_suite(Setups setups, Pairs pairs, std::optional<double> limit);

}  // namespace cnnbench
