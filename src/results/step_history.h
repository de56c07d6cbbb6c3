#pragma once

#include <vector>

#include "results/record.h"

namespace cnnbench {

// The timed steps of a run, in bounded memory. It keeps all of a short run. Whenever it is full, it drops every second
// step and takes half as many from then on, so the kept ones stay evenly spaced.
class StepHistory {
 public:
  static constexpr int64_t kMostSteps = 100'000;

  // What a run of so many steps needs for this, for its Throughput and for their statistics.
  static int64_t planned_bytes(int64_t steps);

  void add(const StepRecord& step);

  // Exact, over all steps. Its `step` is their number.
  const StepRecord& total() const { return total_; }
  // The kept steps, and always the last. Only total() is of use afterwards.
  std::vector<StepRecord> take_steps();

 private:
  std::vector<StepRecord> kept_;
  int64_t stride_ = 1;
  StepRecord last_{};
  StepRecord total_{};
};

}  // namespace cnnbench
