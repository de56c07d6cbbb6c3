#pragma once

// Trains with workers that do not wait for each other. Each runs its own optimiser. After every step it sends the
// change in its weights to the servers, and receives the sum of all workers' changes so far.

#include "config/config.h"
#include "step/trainer.h"

namespace cnnbench {

class Asynchrony {
 public:
  // The trainer holds the weights that all workers start from, those of `first_step`.
  Asynchrony(const Config& config, Team& totals, Trainer& trainer, int64_t first_step, int64_t last_step);

  // Without `after_step` it only fetches.
  void trade(bool after_step);

  // These return the total steps of all workers so far, and the global step that they add up to.
  int64_t worker_steps() const { return totals_[kSteps]; }
  int64_t global_step() const { return first_step_ + worker_steps() / workers_; }
  bool is_any_interrupted() const { return totals_[kSignals] > 0; }

 private:
  enum Total { kSteps, kSignals, kFirstWeight };

  Team* team_;
  Trainer* trainer_;
  int64_t first_step_;
  int workers_;
  float share_;  // The fraction of a replica's change that is applied.
  std::vector<float> start_;
  std::vector<float> totals_;
  std::vector<float> weights_;
};

}  // namespace cnnbench
