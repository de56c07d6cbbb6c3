#pragma once

// Chooses a run's threads and kernels: those of its checkpoint, those in the tuner's cache, or those that the tuner
// finds now.

#include "checkpoint/checkpoint.h"
#include "run/device.h"

namespace cnnbench {

// Returns one thread for each physical core if that is faster than one for each hyperthread, and otherwise the device's
// own count. All members of the team must call it, and they follow the first. `checkpoint` may be null.
int choose_thread_count(const Config& config, const Device& device, Team& team, const Checkpoint* checkpoint,
                        const Plan& plan);

// Compiles `plan` again with the fastest kernels, unless they would need too much memory. All members of the team must
// call it. Among replicas with identical devices, the first tunes and the others follow. `checkpoint` may be null.
TunedKernels choose_kernels(KernelSet kernels, const Device& device, Team& team, const Checkpoint* checkpoint,
                            Plan& plan);

}  // namespace cnnbench
