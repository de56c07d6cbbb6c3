#pragma once

#include "backend/backend.h"
#include "comm/job.h"

namespace cnnbench {

// Over the replicas that are in step, all of which must call it. It is the device's own library if `allows_library`
// and all have one, and else goes through the hosts' memory.
std::unique_ptr<Collective> make_collective(const Replica& replica, Backend& backend, bool allows_library);

}  // namespace cnnbench
