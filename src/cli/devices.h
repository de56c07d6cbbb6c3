#pragma once

#include "backend/gpus.h"
#include "cli/flags.h"

namespace cnnbench {

// Whether --device is this one, or unset.
bool allows_device(const Flags& flags, std::string_view device);

// Null means the CPU. A GPU that was asked for and is missing is a UserError, and one that only lacks software a
// notice.
const GpuModule* choose_gpus(const Flags& flags);

// GPUs, or else NUMA nodes.
int count_local_devices(const Flags& flags);

}  // namespace cnnbench
