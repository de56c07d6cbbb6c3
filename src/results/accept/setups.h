#pragma once

#include "results/accept/records.h"
#include "results/read/setup.h"

namespace cnnbench {

// For comparing two acceptances: a set-up for each device, and one for the joint run. They carry the acceptance's
// faults.
std::vector<Setup> setups_of(const AcceptanceFolder& folder);

}  // namespace cnnbench
