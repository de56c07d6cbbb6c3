#pragma once

// Carries out one run from start to end, with its log and its record.

#include "run/inputs.h"

namespace cnnbench {

// All checks that can refuse the run come before the log begins. Returns false if --duration found a faulty device.
bool run(const Config& config);
// Runs one replica's part of that, in a job that has been joined.
bool run_replica(const Config& config, const Replica& replica, Sources& sources);

}  // namespace cnnbench
