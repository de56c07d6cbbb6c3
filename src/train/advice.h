#pragma once

#include "train/config.h"

namespace cnnbench {

// The one thing that is most likely to make this run faster. `record` has its efficiency and its ranks' times, and
// `total` the times of all its steps.
std::string advise(const Config& config, const RunRecord& record, const StepRecord& total, bool has_bf16);

}  // namespace cnnbench
