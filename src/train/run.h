#pragma once

#include "train/inputs.h"

namespace cnnbench {

// One run from start to end, with its log and record. All that can be refused is refused before the log begins.
// Returns false if --duration found a faulty device.
bool run(const Config& config);
// One replica's part of that, in a job that has been joined.
bool run_replica(const Config& config, const Replica& replica, Sources& sources);

}  // namespace cnnbench
