#include "results/step_history.h"

#include <algorithm>

#include "results/statistics.h"

namespace cnnbench {

int64_t StepHistory::planned_bytes(int64_t steps) {
  return std::min(steps, kMostSteps) * (sizeof(StepRecord) + 4 * sizeof(double));
}

void StepHistory::add(const StepRecord& step) {
  kept_.reserve(kMostSteps + 1);  // Pages cost nothing until they are used, and growing would copy.
  if (std::ssize(kept_) == kMostSteps && total_.step % stride_ == 0) {
    keep_every_second(kept_);
    stride_ *= 2;
  }
  if (total_.step % stride_ == 0) kept_.push_back(step);
  last_ = step;
  ++total_.step;
  total_.add_times(step);
}

std::vector<StepRecord> StepHistory::take_steps() {
  if (total_.step > 0 && (total_.step - 1) % stride_ != 0) kept_.push_back(last_);
  return std::move(kept_);
}

}  // namespace cnnbench
