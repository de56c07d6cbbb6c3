#pragma once

#include <vector>

#include "base/stopwatch.h"
#include "train/config.h"
#include "train/trainer.h"

namespace cnnbench {

// The warm-up and the timed steps, with their lines in the log and their entries in the record.
class Loop {
 public:
  // `since_start` has run since the program began.
  Loop(const Config& config, const Schedule& schedule, Trainer& trainer, Input& input, RunRecord& record,
       const Stopwatch& since_start);

  void run();

  // From the last warm-up step, or else the first step.
  const std::vector<double>& launch_seconds() const { return launch_seconds_; }

 private:
  struct Step {
    StepRecord record;
    Accuracy accuracy;
  };

  Step take_step();

  const Config* config_;
  const Schedule* schedule_;
  Trainer* trainer_;
  Input* input_;
  RunRecord* record_;
  const Stopwatch* since_start_;
  int64_t global_step_ = 0;
  std::vector<double> launch_seconds_;
};

}  // namespace cnnbench
