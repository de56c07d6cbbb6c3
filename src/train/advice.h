#pragma once

#include "train/config.h"

namespace cnnbench {

// The one thing that is most likely to make this run faster. `record` has its efficiency and its ranks' times.
std::string advise(const Config& config, const RunRecord& record, std::span<const StepRecord> steps, bool has_bf16);

}  // namespace cnnbench
