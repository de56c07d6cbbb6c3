#include "monitor/step_trace.h"

namespace cnnbench {

std::vector<TraceEvent> trace_events(const Trainer& trainer, Phase phase, const Batch& batch, Interval input_wait) {
  std::vector<TraceEvent> events{{TraceLane::kInputWait, "IteratorGetNext", "input", "", input_wait}};
  if (batch.reading.end > 0) {
    events.push_back({TraceLane::kReading, "ReaderRead", "input", "", batch.reading});
    events.push_back({TraceLane::kDecoding, "DecodeAndCropJpeg", "input", "", batch.decoding});
  }
  const Program& program = trainer.program(phase);
  for (size_t i = program.prologue; i < program.launches.size(); ++i) {
    const Launch& launch = program.launches[i];
    const bool is_aside = launch.lane == Lane::kSide && !trainer.backend().is_host();
    const TraceLane lane = launch.kernel.is_all_reduce ? TraceLane::kCommunication
                           : is_aside                  ? TraceLane::kSideCompute
                                                       : TraceLane::kCompute;
    events.push_back({lane, launch.label, launch.layer, launch.kernel.name, trainer.launch_times()[i]});
  }
  return events;
}

}  // namespace cnnbench
