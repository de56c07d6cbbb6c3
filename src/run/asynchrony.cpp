#include "run/asynchrony.h"

#include "base/signals.h"

namespace cnnbench {

Asynchrony::Asynchrony(const Config& config, Team& totals, Trainer& trainer, int64_t first_step, int64_t last_step)
    : team_(&totals),
      trainer_(&trainer),
      first_step_(first_step),
      workers_(config.job.processes()),
      share_(1.0F * config.update.gradient_factor / config.job.replicas()),
      start_(trainer.store().read_floats(kWeights)),
      totals_(kFirstWeight + start_.size()),
      weights_(start_.size()) {
  constexpr int64_t kMostSteps = 1 << 24;  // A float counts exactly up to this.
  if ((last_step - first_step + 1) * workers_ > kMostSteps) {
    throw UserError(
        "an asynchronous run takes at most {} steps over all its workers. For more steps, resume from a checkpoint.",
        kMostSteps);
  }
}

void Asynchrony::trade(bool after_step) {
  const std::span changes = std::span(totals_).subspan(kFirstWeight);
  trainer_->store().read(kWeights, std::span(weights_));
  for (size_t i = 0; i < changes.size(); ++i) changes[i] = share_ * (weights_[i] - (start_[i] + changes[i]));
  totals_[kSteps] = after_step && team_->is_first() ? 1 : 0;
  totals_[kSignals] = pending_signal();
  team_->sum(totals_);
  for (size_t i = 0; i < changes.size(); ++i) weights_[i] = start_[i] + changes[i];
  trainer_->store().write(kWeights, std::span(weights_));
}

}  // namespace cnnbench
