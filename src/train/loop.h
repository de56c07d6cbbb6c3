#pragma once

#include "base/progress.h"
#include "results/step_history.h"
#include "train/asynchrony.h"
#include "train/evaluator.h"
#include "train/exchange.h"
#include "train/lockstep.h"
#include "train/saver.h"
#include "train/soak.h"

namespace cnnbench {

// A replica's warm-up and timed steps in a training or forward-only run, with all that happens between them.
struct Loop {
  const Config& config;
  const Replica& replica;
  const Schedule& schedule;
  Trainer& trainer;
  Input& input;
  Monitor& monitor;
  // Each of these is null if the replica has no use for it.
  Evaluator* evaluator;
  Saver* saver;
  const Exchange* exchange;
  Asynchrony* asynchrony;
  RunRecord& record;
  StepHistory& history;
  const Stopwatch& since_start;
  Position position;

  // On a signal or bad data it saves, and then throws.
  void run();

 private:
  struct Step {
    StepRecord record;
    JointStep joint;
  };

  Step take_step();
  int64_t count_warmup_steps() const;
  void warm_up(int64_t steps, Progress& progress);
  void write_trace(const JointStep& step) const;
  void check_loss(double loss);
  bool is_evaluation_due(int64_t step) const;
  // Returns whether the accuracy asked for is reached.
  bool evaluate(std::string_view announcement);
  bool has_stopped_here_before();
  // Where the workers of an asynchronous job wait for each other.
  void catch_up();
  // Returns whether the time is up.
  bool watch(Soak& soak, const StepRecord& step);
  void end_soak(Soak& soak);
  bool take_timed_steps(int64_t steps_before, Progress& progress);
  void take_all_steps();
};

}  // namespace cnnbench
