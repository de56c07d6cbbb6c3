#pragma once

// Picks how a replica's gradients are added to those of the others.

#include "backend/backend.h"
#include "job/job.h"

namespace cnnbench {

// All synchronous replicas must call this. It uses the device's own library if `allows_library` is set and all replicas
// have one. Otherwise the sum goes through host memory.
std::unique_ptr<Collective> make_collective(const Replica& replica, Backend& backend, bool allows_library);

}  // namespace cnnbench
