#pragma once

#include "base/progress.h"
#include "train/evaluator.h"
#include "train/saver.h"

namespace cnnbench {

// The warm-up and the timed steps of a training or forward-only run, with all that happens between them.
struct Loop {
  const Config& config;
  const Schedule& schedule;
  Trainer& trainer;
  Input& input;
  Monitor& monitor;
  Evaluator* evaluator;  // Null if the run does not evaluate.
  Saver* saver;          // Null if it does not save.
  RunRecord& record;
  const Stopwatch& since_start;
  Position position;

  // On a signal or bad data it saves, and then throws.
  void run();

 private:
  struct Step {
    StepRecord record;
    Accuracy accuracy;
  };

  Step take_step();
  void check_loss(double loss);
  // Returns whether the accuracy asked for is reached.
  bool evaluate(std::string_view announcement);
  bool take_timed_steps(int64_t steps, int64_t steps_before, Progress& progress);
  void take_all_steps();
};

}  // namespace cnnbench
