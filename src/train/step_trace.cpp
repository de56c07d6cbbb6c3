#include "train/step_trace.h"

#include "train/exchange.h"

namespace cnnbench {

std::vector<TraceEvent> trace_events(const Trainer& trainer, Phase phase, const JointStep& step) {
  std::vector<TraceEvent> events{{TraceLane::kInputWait, "IteratorGetNext", "input", "", step.input_wait}};
  if (step.batch.reading.end > 0) {
    events.push_back({TraceLane::kReading, "ReaderRead", "input", "", step.batch.reading});
    events.push_back({TraceLane::kDecoding, "DecodeAndCropJpeg", "input", "", step.batch.decoding});
  }
  const Program& program = trainer.program(phase);
  for (size_t i = program.prologue; i < program.launches.size(); ++i) {
    const Launch& launch = program.launches[i];
    const bool is_aside = launch.lane == Lane::kSide && !trainer.backend().is_host();
    const TraceLane lane = launch.op_type == kAllReduce ? TraceLane::kCommunication
                           : is_aside                   ? TraceLane::kSideCompute
                                                        : TraceLane::kCompute;
    events.push_back({lane, launch.op_type, launch.layer, launch.kernel.name, trainer.launch_times()[i]});
  }
  return events;
}

}  // namespace cnnbench
