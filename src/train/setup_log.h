#pragma once

#include "train/plan.h"

// Our own lines between the header and the steps.
namespace cnnbench {

// Says what was found, so that a wrong folder shows. Either source may be null.
void log_data(const Config& config, const Source* training, const Source* validation);
void log_precision_and_kernels(const Config& config, const Backend& backend);
void log_memory(const Plan& plan, int64_t available);
// For --dry_run: what the memory is for, and the kernels.
void log_plan(const Config& config, const Plan& plan);

}  // namespace cnnbench
