#include "train/loop.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace cnnbench {

Loop::Loop(const Config& config, const Schedule& schedule, Trainer& trainer, Input& input, RunRecord& record,
           const Stopwatch& since_start)
    : config_(&config),
      schedule_(&schedule),
      trainer_(&trainer),
      input_(&input),
      record_(&record),
      since_start_(&since_start) {}

Loop::Step Loop::take_step() {
  const Stopwatch stopwatch;
  trainer_->feed(input_->next());
  const double input_wait = stopwatch.seconds();
  const double rate = schedule_->rate_at(global_step_++);
  const bool profile = global_step_ == std::max<int64_t>(config_->warmup_steps, 1);
  const StepResult result = trainer_->step(rate, profile ? &launch_seconds_ : nullptr);
  const double seconds = stopwatch.seconds();

  if (global_step_ == 1) record_->first_step_seconds = since_start_->seconds();
  const double loss = result.base_loss + (config_->report_l2_loss ? result.l2_loss : 0);
  if (!std::isfinite(loss) && !record_->non_finite_loss) {
    record_->non_finite_loss = true;
    print_notice(
        fmt::format("the loss is not finite at global step {}. The speed still counts, but nothing is being "
                    "learnt; try a lower --init_learning_rate.",
                    global_step_));
  }
  return {{global_step_, seconds, input_wait, loss, rate}, result.accuracy};
}

void Loop::run() {
  log_line("Running warm up");
  while (global_step_ < config_->warmup_steps) take_step();
  log_line("Done warm up");

  log_line(step_titles(config_->report_l2_loss ? "total_loss" : "base_loss", config_->print_accuracy));
  Throughput throughput(config_->network.batch, config_->newest_step_weight);
  const Stopwatch stopwatch;
  for (int64_t timed = 1; timed <= config_->timed_steps; ++timed) {
    const auto [step, accuracy] = take_step();
    record_->steps.push_back(step);
    throughput.add_step(step.seconds);
    if (timed == 1 || timed % config_->display_every == 0) {
      log_line(
          step_line(timed, throughput, step.loss, config_->print_accuracy ? std::optional(accuracy) : std::nullopt));
    }
  }
  record_->images_per_sec = config_->timed_steps * record_->global_batch / stopwatch.seconds();
  record_->skipped_examples = input_->skipped_examples();
}

}  // namespace cnnbench
