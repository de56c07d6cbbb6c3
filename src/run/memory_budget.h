#pragma once

// Adds what a run needs beside its tensors to its plan, and refuses a run that does not fit in memory.

#include "run/device.h"

namespace cnnbench {

// Returns the plan with the back end's default kernels. If that needs more than the device has, it throws an
// OutOfMemory that gives the largest batch that fits.
Plan plan_within_memory(const Config& config, const Device& device);

}  // namespace cnnbench
