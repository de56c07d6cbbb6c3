#pragma once

// Turns the step that a trainer has just traced into the events of --trace_file.

#include "results/trace.h"
#include "step/trainer.h"

namespace cnnbench {

std::vector<TraceEvent> trace_events(const Trainer& trainer, Phase phase, const Batch& batch, Interval input_wait);

}  // namespace cnnbench
