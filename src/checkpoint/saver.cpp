#include "checkpoint/saver.h"

#include <algorithm>
#include <utility>

namespace cnnbench {

Saver::Saver(const Config& config, const TrainDir& folder, const Trainer& trainer, Provenance provenance,
             Position first, int64_t last_step)
    : config_(&config),
      folder_(&folder),
      trainer_(&trainer),
      provenance_(std::move(provenance)),
      saved_(first),
      previous_step_(first.step),
      last_step_(last_step) {}

bool Saver::is_due(int64_t step) const {
  const SaveOptions& options = config_->saving;
  const int64_t timed = step - config_->warmup_steps;
  // In an asynchronous job the count may skip steps.
  const int64_t before = std::max<int64_t>(previous_step_ - config_->warmup_steps, 0);
  const bool by_steps = options.every_steps > 0 && timed / options.every_steps > before / options.every_steps;
  const bool by_time = options.every_seconds > 0 && since_attempt_.seconds() >= options.every_seconds;
  return (by_steps || by_time) && step != last_step_;
}

void Saver::save_if_due(Position position) {
  const bool is_time = is_due(position.step);
  previous_step_ = position.step;
  if (!is_time) return;
  try {
    save(position);
  } catch (const Diverged&) {
    throw;
  } catch (const UserError& error) {
    print_notice(fmt::format("{} The earlier checkpoints are kept, and training goes on.", error.what()));
  }
  since_attempt_ = {};
}

void Saver::save(Position position) {
  if (position.step == saved_.step && position.best == saved_.best) return;
  save_checkpoint(folder_->path_for(position.step), *config_, *trainer_, position, provenance_,
                  config_->data.has_value());
  saved_ = position;
  folder_->tidy(position.best && position.best->is_kept ? position.best->step : position.step);
}

}  // namespace cnnbench
