#pragma once

// Keeps a team of replicas in step, and their state identical. All members of the team must call each function.

#include "comm/team.h"
#include "step/trainer.h"

namespace cnnbench {

// Throws Interrupted in all replicas if any has received a signal.
void stop_if_any_is_interrupted(Team& team);

struct TakenBatch {
  Batch batch;
  std::string error;
};

struct JointStep {
  StepResult result;  // It covers the examples of all replicas.
  StepRecord times;   // The times of this replica.
  Batch batch;        // The batch of this replica.
  Interval input_wait;
};

// Feeds the next batch and calls `run`. If any replica's input fails, none runs, and the first throws its UserError.
// With `heeds_signals`, a signal stops them in the same way.
JointStep step_together(Team& team, Trainer& trainer, Phase phase, Input& input, absl::FunctionRef<StepResult()> run,
                        bool heeds_signals = true, int64_t part = 0);
// Does that for each part of a training step, and joins the results. A signal stops the replicas only before the first.
JointStep step_in_parts(Team& team, Trainer& trainer, Input& input, int64_t parts,
                        absl::FunctionRef<StepResult(int64_t part)> run, bool heeds_signals);

// Runs training steps on devices that work on their own. It queues step n + 1 before it waits for step n, so a device
// has work while the host reads the scores, writes the log and meets the other replicas. Errors and signals stop the
// replicas as in step_together, with no step under way.
class RunAhead {
 public:
  RunAhead(Team& team, Trainer& trainer, Input& input) : team_(&team), trainer_(&trainer), input_(&input) {}

  // Ends one step. start(0) must start that step, and start(1) the next. The next is started only if every replica
  // `is_free`, which means that it will not read the store or stop after this step.
  JointStep step(absl::FunctionRef<void(int64_t later)> start, bool is_free);
  // The steps that were started and not returned. The store will hold the state after them.
  int64_t under_way() const { return under_way_; }

 private:
  // Takes a batch unless it has one, and adds the wait to `step`. Returns the input's error, if any.
  std::string take_batch(JointStep& step);

  Team* team_;
  Trainer* trainer_;
  Input* input_;
  std::optional<TakenBatch> taken_;
  int64_t under_way_ = 0;
  Stopwatch since_last_step_;
};

// These copy the first replica's values to the others. The first two copy what inference reads, and the third the rest.
void share_statistics(Team& team, Trainer& trainer);
void share_parameters(Team& team, Trainer& trainer);
void share_training_state(Team& team, Trainer& trainer);

// Lends the first replica's parameters to the others, which keep a copy of their own.
class BorrowedParameters {
 public:
  BorrowedParameters(Team& team, Trainer& trainer);
  void give_back();

 private:
  Trainer* trainer_;
  std::map<std::string, std::vector<float>> own_;
};

// Counts the distinct examples that the inputs of all replicas skipped.
int64_t count_skipped(Team& team, const Input& input);

}  // namespace cnnbench
