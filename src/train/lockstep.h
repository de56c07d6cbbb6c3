#pragma once

#include "comm/team.h"
#include "train/trainer.h"

// What keeps a team of replicas alike. Each function is a call of the team.
namespace cnnbench {

// Throws Interrupted in all if any has had a signal.
void stop_if_any_is_interrupted(Team& team);

struct JointStep {
  StepResult result;  // Over the examples of all.
  StepRecord times;   // This replica's.
  Batch batch;        // This replica's.
  Interval input_wait;
};

// Feeds the next batch and calls `run`. If any replica's input fails, none runs, and the first throws its UserError.
// With `heeds_signals`, a signal stops them in the same way.
JointStep step_together(Team& team, Trainer& trainer, Phase phase, Input& input, absl::FunctionRef<StepResult()> run,
                        bool heeds_signals = true);

// These copy the first replica's values to the others.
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

// Of different examples, in the inputs of all.
int64_t count_skipped(Team& team, const Input& input);

}  // namespace cnnbench
