#pragma once

#include "results/trace.h"
#include "train/lockstep.h"

namespace cnnbench {

// Of the step that the trainer has just traced.
std::vector<TraceEvent> trace_events(const Trainer& trainer, Phase phase, const JointStep& step);

}  // namespace cnnbench
