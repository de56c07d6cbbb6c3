#pragma once

// Scores the validation data, each example once over all replicas, and writes the lines of the log for it.

#include <memory>

#include "monitor/monitor.h"
#include "run/inputs.h"
#include "run/lockstep.h"

namespace cnnbench {

class Evaluator {
 public:
  struct Result {
    EvaluationRecord record;
    std::vector<Mistake> mistakes;  // Only the first replica gets them.
    double images_per_sec;
    double first_batch_seconds;
    StepRecord total;  // The times of all batches. Its `step` is their number.

    void add_to(RunRecord& run) const;
  };

  // `source` is null for synthetic data.
  Evaluator(const Config& config, const Device& device, const Source* source, Team& team, Trainer& trainer,
            Monitor& monitor);

  // `step` is the global step that the weights are from.
  Result evaluate(int64_t step);
  const Input& input() const { return *input_; }

  // Whether an evaluation is due after this many timed steps of training.
  bool is_due(int64_t timed, int64_t epoch_size) const;

 private:
  const Config* config_;
  const Source* source_;
  Team* team_;
  Trainer* trainer_;
  Monitor* monitor_;
  int64_t batches_;
  std::unique_ptr<Input> input_;
};

// The batches in one evaluation.
int64_t evaluation_batches(const Config& config, const Source* source);

}  // namespace cnnbench
