#pragma once

#include <vector>

#include "backend/executor.h"
#include "base/random.h"
#include "data/input.h"
#include "results/log.h"
#include "train/step_graph.h"

namespace cnnbench {

// Of one batch, before the update.
struct StepResult {
  double base_loss;
  double l2_loss;
  Accuracy accuracy;
};

// A model's state on a device, and the program that trains it.
class Trainer {
 public:
  Trainer(Backend& backend, const StepGraph& step, Program program);

  // Gives every parameter its starting value.
  void initialize(Random random);

  void feed(const Batch& batch);
  // One update from the batch that was fed last. `launch_seconds`, if given, gets the time of each launch.
  StepResult step(double learning_rate, std::vector<double>* launch_seconds = nullptr);

  Store& store() { return store_; }
  const Program& program() const { return executor_.program(); }

 private:
  std::vector<Parameter> parameters_;
  Store store_;
  Buffer workspace_;
  Executor executor_;
};

}  // namespace cnnbench
