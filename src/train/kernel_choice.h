#pragma once

#include "comm/team.h"
#include "train/checkpoint.h"

namespace cnnbench {

// Leaves `plan` with the fastest kernels, unless they would need more than `available_bytes`. It is a call of the team:
// of the replicas with like devices, the first tunes and the others follow. `checkpoint` may be null.
TunedKernels choose_kernels(const Config& config, Backend& backend, Team& team, const Checkpoint* checkpoint,
                            int64_t available_bytes, Plan& plan);

}  // namespace cnnbench
