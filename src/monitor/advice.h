#pragma once

// Picks the advice that ends a run's log.

#include "config/config.h"

namespace cnnbench {

// Returns the one change that is most likely to make this run faster. `record` has its efficiency and its ranks' times,
// and `total` has the times of all its steps.
std::string advise(const Config& config, const RunRecord& record, const StepRecord& total, bool has_bf16);

}  // namespace cnnbench
