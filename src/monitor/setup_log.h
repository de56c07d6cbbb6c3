#pragma once

// Prints our own lines of the log, between the original's header and the steps.

#include "config/config.h"

namespace cnnbench {

// Logs the data that was found, so that the user notices a wrong folder. Either source may be null.
void log_data(const Config& config, const Source* training, const Source* validation);
void log_parts(const Config& config);
void log_frozen(const Plan& plan);
void log_precision_and_kernels(const Config& config, const Backend& backend);
void log_int8_layers(const Plan& plan);
void log_memory(const Plan& plan, int64_t available);
// For --dry_run: what the memory is for, and the kernels.
void log_plan(const Config& config, const Plan& plan);

}  // namespace cnnbench
