#pragma once

// Exports the timeline of one step as a Chrome trace.

#include <span>

#include "base/stopwatch.h"
#include "results/record.h"

namespace cnnbench {

enum class TraceLane { kCompute, kSideCompute, kCommunication, kInputWait, kReading, kDecoding };

struct TraceEvent {
  TraceLane lane;
  std::string op;
  std::string layer;
  std::string kernel;
  Interval time;
};

// The trace has the keys that readers of TensorFlow's traces use, and the run's settings.
std::string to_chrome_trace(std::span<const TraceEvent> events, std::string_view device, const RunRecord& record);

}  // namespace cnnbench
