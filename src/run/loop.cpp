#include "run/loop.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>

#include "base/cores.h"
#include "base/signals.h"
#include "base/text.h"
#include "monitor/efficiency.h"
#include "monitor/step_trace.h"
#include "results/latency.h"
#include "results/verdict.h"

namespace cnnbench {

bool Loop::is_free_after(int64_t step) const {
  return step < schedule.last_step && !config.duration && !is_evaluation_due(step) &&
         !monitor.has_summary_at(step - config.warmup_steps) && (saver == nullptr || !saver->is_due(step));
}

JointStep Loop::run_step(bool is_timed) {
  const bool heeds_signals = asynchrony == nullptr;
  if (config.mode != Mode::kTrain) {
    return step_together(
        replica.in_step, trainer, Phase::kInference, input, [&] { return trainer.infer(); }, heeds_signals);
  }
  const auto first_example = [&](int64_t part) {
    return position.examples + (part * config.job.replicas() + replica.all.rank()) * config.network.batch;
  };
  if (run_ahead != nullptr) {
    const auto start = [&](int64_t later) {
      trainer.start_training(schedule.rates_at(position.step + later),
                             first_example(0) + later * config.global_batch());
    };
    return run_ahead->step(start, is_timed && trainer.can_run_ahead() && is_free_after(position.step + 1));
  }
  const auto train_part = [&](int64_t part) {
    return trainer.train_part(schedule.rates_at(position.step), first_example(part), part);
  };
  return step_in_parts(replica.in_step, trainer, input, config.step.parts, train_part, heeds_signals);
}

void Loop::count_step() {
  ++position.step;
  position.examples += config.global_batch();
}

Loop::Step Loop::take_step(bool is_timed) {
  const bool trains = config.mode == Mode::kTrain;
  const Rates rates = trains ? schedule.rates_at(position.step) : Rates{0};
  const bool is_profiled = trainer.profiles_next_step();
  const JointStep joint = run_step(is_timed);
  StepRecord step = joint.times;
  step.communication_seconds += is_profiled
                                    ? transfer_seconds(trainer.program(config.main_phase()), trainer.launch_seconds())
                                    : trainer.exposed_seconds();
  count_step();
  if (asynchrony != nullptr) {
    const Stopwatch trading;
    asynchrony->trade(true);
    step.seconds += trading.seconds();
    step.communication_seconds += trading.seconds();
    position.step = asynchrony->global_step();
    if (asynchrony->is_any_interrupted()) catch_up();
  }

  if (record.first_step_seconds == 0) record.first_step_seconds = since_start.seconds();
  step.step = position.step;
  step.learning_rate = rates.last_layer;
  const double l2_loss = config.report_l2_loss ? joint.result.l2_loss / config.update.decay_factor : 0;
  step.loss = trains ? joint.result.base_loss + l2_loss : 0;
  check_loss(step.loss);
  if (saver != nullptr && steps_under_way() == 0) saver->save_if_due(position);
  return {step, joint};
}

// After a resume the first steps are untimed again, but count towards the end. At least one step is timed, and so is
// every step that is followed by an evaluation.
int64_t Loop::count_warmup_steps() const {
  const int64_t most = std::min(config.warmup_steps, schedule.last_step - position.step - 1);
  int64_t steps = 0;
  while (steps < most && !is_evaluation_due(position.step + steps + 1)) ++steps;
  return steps;
}

void Loop::write_trace(const JointStep& step) const try {
  log_line(fmt::format("Dumping trace to {}", config.trace_file.string()));
  write_file(config.trace_file, to_chrome_trace(trace_events(trainer, config.main_phase(), step.batch, step.input_wait),
                                                "/" + record.ranks[replica.all.rank()].device, record));
} catch (const FileError& error) {
  print_notice(fmt::format("{} The run goes on without a trace.", error.what()));
}

// The last step is timed launch by launch, and the one before it traced.
void Loop::warm_up(int64_t steps, Progress& progress) {
  log_line("Running warm up");
  const bool traces = !config.trace_file.empty();
  if (traces && steps < 2) print_notice("no trace is written, as tracing needs at least 2 warm-up steps.");
  if (steps == 0) trainer.profile_next_step();
  for (int64_t done = 1; done <= steps; ++done) {
    const bool is_traced = traces && done == steps - 1;
    if (is_traced) trainer.trace_next_step();
    if (done == steps) trainer.profile_next_step();
    const Step step = take_step(false);
    if (is_traced && !is_quiet()) write_trace(step.joint);
    progress.show(done);
  }
  log_line("Done warm up");
}

void Loop::catch_up() {
  stop_if_any_is_interrupted(replica.all);
  asynchrony->trade(false);
  replica.all.meet();
  position.step = asynchrony->global_step();
}

void Loop::check_loss(double loss) {
  if (std::isfinite(loss) || record.non_finite_loss) return;
  if (saver != nullptr && config.data) throw Diverged(position.step, "the loss");
  record.non_finite_loss = true;
  print_notice(
      fmt::format("the loss is not finite at global step {}. The speed still counts, but nothing is being "
                  "learnt; try a lower --init_learning_rate.",
                  position.step));
}

bool Loop::is_evaluation_due(int64_t step) const {
  return evaluator != nullptr && step > config.warmup_steps && step < schedule.last_step &&
         evaluator->is_due(step - config.warmup_steps, schedule.epoch_size);
}

void Loop::evaluate(std::string_view announcement) {
  log_line(fmt::format("{} at global_step {}", announcement, position.step));
  const Evaluator::Result result = evaluator->evaluate(position.step);
  const std::optional<double>& goal = config.evaluation.stop_at_top_1;
  if (goal && result.record.top_1 >= *goal) record.seconds_to_accuracy = since_start.seconds();
  if (config.evaluation.tracks_best()) note_if_best(result.record);
  result.add_to(record);
}

void Loop::note_if_best(const EvaluationRecord& evaluation) {
  const EvaluationOptions& options = config.evaluation;
  const auto score = [&](const BestEvaluation& e) { return std::pair(options.judges_by_loss ? 0 : e.top_1, -e.loss); };
  const BestEvaluation now{evaluation.step, evaluation.top_1, evaluation.loss.value_or(NAN), evaluation.examples,
                           options.keeps_best};
  std::optional<BestEvaluation>& best = position.best;
  const bool is_best = std::isfinite(now.loss) && (!best || record.seconds_to_accuracy || score(now) > score(*best));
  if (is_best) best = now;
  // A resume repeats the evaluation of its first step, which must count only once.
  if (best && std::exchange(best->last_evaluated_step, now.step) < now.step) ++best->later_evaluations;
  record.best = best;
  log_field("Loss", fmt::format("{:.4f} in this evaluation{}", now.loss, is_best ? ", the best one so far" : ""));
  if (is_best && options.keeps_best && saver != nullptr) saver->save(position);
}

std::optional<std::string> Loop::reason_to_stop() const {
  const EvaluationOptions& options = config.evaluation;
  if (record.seconds_to_accuracy)
    return fmt::format("eval accuracy at least {} was reached", options.stop_at_top_1.value_or(0));
  const std::optional<BestEvaluation>& best = position.best;
  if (!options.patience || !best || best->later_evaluations < *options.patience) return std::nullopt;
  return fmt::format("step {} is still the best after {}", best->step,
                     count_of(best->later_evaluations, "more evaluation"));
}

// A run that stops early saves at that step, and any run may be killed between a save and its evaluation. Repeating
// that evaluation shows whether any work is left.
bool Loop::has_stopped_here_before() {
  const EvaluationOptions& options = config.evaluation;
  if (!(options.stop_at_top_1 || options.tracks_best()) || !is_evaluation_due(position.step)) return false;
  evaluate("Running evaluation");
  const std::optional<std::string> reason = reason_to_stop();
  if (record.seconds_to_accuracy) {
    print_notice("the checkpoint has already reached --stop_at_top_1_accuracy, so there is nothing to train.");
  } else if (reason) {
    print_notice(fmt::format("{}, so there is nothing to train. To go on, raise --early_stopping_patience.", *reason));
  }
  record.seconds_to_accuracy.reset();
  return reason.has_value();
}

// The first replica's clock decides for all.
bool Loop::watch(Soak& soak, const StepRecord& step) {
  struct Due {
    bool check;
    bool end;
  };
  soak.count(config.replica_batch(), step.seconds);
  const Due due = replica.all.gather_values(Due{soak.is_check_due(), soak.seconds() >= config.duration})[0];
  if (due.check && !due.end) soak.check();
  return due.end;
}

void Loop::end_soak(Soak& soak) {
  constexpr size_t kMostFaults = 16;
  soak.check();
  const SoakRecord& own = record.soak.emplace(soak.record());
  for (const std::string& warning : soak_warnings(own)) record.warnings.push_back(warning + ".");
  const std::vector<std::string> faults = replica.all.gather(absl::StrJoin(soak_faults(own), "; "));
  for (size_t rank = 0; rank < faults.size() && record.faults.size() < kMostFaults; ++rank) {
    if (!faults[rank].empty())
      record.faults.push_back(
          fmt::format("{} on {}: {}.", record.ranks[rank].device, record.ranks[rank].host, faults[rank]));
  }
}

// Returns true if an evaluation ended it early.
bool Loop::take_timed_steps(int64_t steps_before, Progress& progress) {
  log_line(step_titles(config.loss_name(), config.print_accuracy));
  // As in the original, a step line counts one process's images, unless a controller shows it.
  Throughput throughput(
      config.logs_global_rate ? config.global_batch() : config.replica_batch() * config.job.replicas_in_process,
      config.newest_step_weight);
  std::optional<Soak> soak;
  if (config.duration) soak.emplace(trainer, config.main_phase(), device.open_sensors()).check();
  const std::vector<int> cores = allowed_cores();
  const CoreUsage usage_before = core_usage(cores);
  const Stopwatch stopwatch;
  double pauses = 0;
  bool has_stopped = false, is_late = false;
  const int64_t worker_steps_before = asynchrony != nullptr ? asynchrony->worker_steps() : 0;
  for (int64_t timed = 1; position.step < schedule.last_step && !has_stopped && !is_late; ++timed) {
    const auto [step, joint] = take_step(true);
    const Accuracy& accuracy = joint.result.accuracy;
    history.add(step);
    throughput.add_step(step.seconds);
    monitor.after_step(position.step - config.warmup_steps, step, accuracy, trainer);
    if (timed == 1 || timed % config.display_every == 0) {
      const auto shown = config.print_accuracy ? std::optional(accuracy) : std::nullopt;
      log_line(step_line(timed, throughput, step.loss, shown));
      monitor.after_step_line(timed, throughput.images_per_sec(), shown);
    }
    const Stopwatch pause;
    is_late = soak && watch(*soak, step);
    if (soak) pauses += pause.seconds();
    if (!is_late && is_evaluation_due(position.step)) {
      const Stopwatch evaluating;
      evaluate("Running evaluation");
      const std::optional<std::string> reason = reason_to_stop();
      has_stopped = reason.has_value();
      log_line(reason ? "Stopping, as " + *reason : "Resuming training");
      pauses += evaluating.seconds();
    }
    const double time_used = soak ? soak->seconds() / config.duration.value_or(1) : 0;
    progress.show(std::max<int64_t>(steps_before + timed, time_used * (schedule.last_step - config.warmup_steps)));
  }
  double steps = history.total().step;
  if (asynchrony != nullptr) steps = 1.0 * (asynchrony->worker_steps() - worker_steps_before) / config.job.processes();
  record.images_per_sec = steps * record.global_batch / (stopwatch.seconds() - pauses);
  // A replica that is bound to its own cores has only its part of the process's time on them.
  const bool is_bound = replica.place.sharers > 1 && cores.size() == replica.place.cores.size();
  record.steps = history.take_steps();
  record.warnings = find_disturbances(record.steps, history.total().seconds, usage_before, core_usage(cores),
                                      is_bound ? 1.0 / config.job.replicas_in_process : 1);
  if (config.mode == Mode::kForwardOnly) record.latency = latency_of(record.steps);
  if (soak) end_soak(*soak);
  monitor.after_last_step(history.total().step, record.images_per_sec);
  return has_stopped;
}

void Loop::take_all_steps() {
  if (has_stopped_here_before()) return;
  const int64_t steps = schedule.last_step - position.step;
  bool has_stopped = false;
  if (steps > 0) {
    const int64_t warmup = count_warmup_steps();
    Progress progress(config.mode == Mode::kTrain ? "Training" : "Running", steps);
    warm_up(warmup, progress);
    if (asynchrony != nullptr) {
      log_line("Waiting for other replicas to finish warm up");
      catch_up();
    }
    has_stopped = take_timed_steps(warmup, progress);
    if (asynchrony != nullptr) catch_up();
  } else {
    print_notice(fmt::format(
        "the checkpoint is at step {}, and this run ends at step {}, so there is nothing to train. --num_batches and "
        "--num_epochs are totals that include earlier runs. Raise the value to train further.",
        position.step, schedule.last_step));
  }

  if (saver != nullptr) saver->save(position);
  if (evaluator == nullptr) return;
  log_line("Done with training");
  if (!has_stopped) evaluate("Running final evaluation");
}

void Loop::run() {
  if (replica.all.gather_values<int>(saver != nullptr)[0] != 0) defer_signals();
  const auto take_steps = [&] {
    take_all_steps();
    stop_if_any_is_interrupted(replica.all);
  };
  if (saver == nullptr) return take_steps();
  try {
    take_steps();
  } catch (const Interrupted&) {
    saver->save(position);
    print_notice(fmt::format("interrupted, and saved at step {}. The same command resumes from there.", position.step));
    throw;
  } catch (const Diverged&) {
    throw;
  } catch (const UserError& error) {
    for (int64_t i = 0; i < steps_under_way(); ++i) count_step();
    try {
      saver->save(position);
    } catch (const UserError& second) {
      if (std::string_view(second.what()) != error.what()) print_notice(second.what());
    }
    throw;
  }
}

}  // namespace cnnbench
