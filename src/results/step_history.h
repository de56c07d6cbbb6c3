#pragma once

// Stores the timed steps of a run in bounded memory.

#include <vector>

#include "results/record.h"

namespace cnnbench {

// The history keeps every step of a short run. Whenever it is full, it drops every second step and takes half as many
// from then on, so the kept steps stay evenly spaced.
class StepHistory {
 public:
  static constexpr int64_t kMostSteps = 100'000;

  // Returns the memory that a run of this length needs for its history, its Throughput and their statistics.
  static int64_t planned_bytes(int64_t steps);

  void add(const StepRecord& step);

  // Returns the exact sum over all steps. Its `step` is their number.
  const StepRecord& total() const { return total_; }
  // Returns the kept steps, which always include the last. Only total() is valid afterwards.
  std::vector<StepRecord> take_steps();

 private:
  std::vector<StepRecord> kept_;
  int64_t stride_ = 1;
  StepRecord last_{};
  StepRecord total_{};
};

}  // namespace cnnbench
