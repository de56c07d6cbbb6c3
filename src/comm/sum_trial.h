#pragma once

#include "backend/backend.h"
#include "comm/team.h"

namespace cnnbench {

struct SumTrial {
  double seconds;  // Of one sum: the mean over the members, as in nccl-tests.
  int64_t wrong;   // Elements.
};

// A call of the team. It checks one sum of so many bytes, and times `repeats` more.
SumTrial try_sum(Team& team, Backend& backend, Collective& collective, int64_t bytes, int repeats);

}  // namespace cnnbench
