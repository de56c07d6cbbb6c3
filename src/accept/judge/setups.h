#pragma once

// Converts an acceptance test into set-ups, so that two tests can be compared.

#include "accept/judge/records.h"
#include "report/read/setup.h"

namespace cnnbench {

// Returns one set-up for each device, and one for the joint run. They carry the test's faults.
std::vector<Setup> setups_of(const AcceptanceFolder& folder);

}  // namespace cnnbench
