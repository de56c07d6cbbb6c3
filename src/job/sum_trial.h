#pragma once

// A sum trial checks and times an all-reduce of a given size.

#include "backend/backend.h"
#include "comm/team.h"

namespace cnnbench {

struct SumTrial {
  double seconds;  // The time of one all-reduce, averaged over the members as in nccl-tests.
  int64_t wrong;   // The number of wrong elements, summed over the members.
};

// All members of the team must call this. It checks one all-reduce of `bytes` bytes, and then times `repeats` more.
SumTrial try_sum(Team& team, Backend& backend, Collective& collective, int64_t bytes, int repeats);

}  // namespace cnnbench
