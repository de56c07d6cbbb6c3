#pragma once

// A replica's warm-up and timed steps in a training or forward-only run, with all that happens between them.

#include "base/progress.h"
#include "check/soak.h"
#include "checkpoint/saver.h"
#include "results/step_history.h"
#include "run/asynchrony.h"
#include "run/evaluator.h"
#include "run/lockstep.h"

namespace cnnbench {

struct Loop {
  const Config& config;
  const Replica& replica;
  const Device& device;
  const Schedule& schedule;
  Trainer& trainer;
  Input& input;
  Monitor& monitor;
  // Each of these is null if the replica has no use for it.
  Evaluator* evaluator;
  Saver* saver;
  Asynchrony* asynchrony;
  RunAhead* run_ahead;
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

  Step take_step(bool is_timed);
  JointStep run_step(bool is_timed);
  // Whether nothing will read the store after this step, or end the run there.
  bool is_free_after(int64_t step) const;
  void count_step();
  int64_t steps_under_way() const { return run_ahead == nullptr ? 0 : run_ahead->under_way(); }
  int64_t count_warmup_steps() const;
  void warm_up(int64_t steps, Progress& progress);
  void write_trace(const JointStep& step) const;
  void check_loss(double loss);
  bool is_evaluation_due(int64_t step) const;
  void evaluate(std::string_view announcement);
  void note_if_best(const EvaluationRecord& evaluation);
  // Says why training ends after the evaluation of this step, if it does.
  std::optional<std::string> reason_to_stop() const;
  bool has_stopped_here_before();
  // The workers of an asynchronous job wait for each other here.
  void catch_up();
  // Returns whether the time is up.
  bool watch(Soak& soak, const StepRecord& step);
  void end_soak(Soak& soak);
  bool take_timed_steps(int64_t steps_before, Progress& progress);
  void take_all_steps();
};

}  // namespace cnnbench
