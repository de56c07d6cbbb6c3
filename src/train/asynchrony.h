#pragma once

#include "train/trainer.h"

namespace cnnbench {

// Workers that do not wait for each other. Each runs its own optimiser, and after every step trades the change in its
// weights for the sum of all workers' changes so far, which the servers keep.
class Asynchrony {
 public:
  // The trainer holds the weights that all workers start from, those of `first_step`.
  Asynchrony(const Config& config, Team& totals, Trainer& trainer, int64_t first_step);

  // Without `after_step` it only fetches.
  void trade(bool after_step);

  // The workers' steps so far, by all of them together, and the global step that those add up to.
  int64_t worker_steps() const { return totals_[kSteps]; }
  int64_t global_step() const { return first_step_ + worker_steps() / workers_; }
  bool is_any_interrupted() const { return totals_[kSignals] > 0; }

 private:
  enum Total { kSteps, kSignals, kFirstWeight };

  Team* team_;
  Trainer* trainer_;
  int64_t first_step_;
  int workers_;
  float share_;  // Of a replica's change that counts.
  std::vector<float> start_;
  std::vector<float> totals_;
  std::vector<float> weights_;
};

}  // namespace cnnbench
