#include "run/lockstep.h"

#include <algorithm>
#include <set>

#include "base/host.h"
#include "base/signals.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

void agree_to_go_on(Team& team, int own_signal, const std::string& own_error) {
  for (const auto& [signal, error] : team.gather_values(std::pair(own_signal, own_error))) {
    if (signal != 0) throw Interrupted(signal);
    if (error.empty()) continue;
    if (!team.is_first()) team.meet();  // It never returns: the first replica saves, and then ends the job.
    throw UserError("{}", error);
  }
}

// Transfers may be in flight. They wait for other replicas, and use memory that unwinding would free.
template <class Run>
auto run_or_end_process(const Team& team, Run run) {
  if (team.size() == 1) return run();
  try {
    return run();
  } catch (...) {
    exit_with_error(describe_current_exception());
  }
}

std::string describe_input_error(const Team& team) {
  const std::string error = describe_current_exception();
  return team.is_first() ? error : fmt::format("the input of rank {} ({}) failed: {}", team.rank(), host_name(), error);
}

StepResult combined(const std::vector<StepResult>& results) {
  StepResult all{.l2_loss = results[0].l2_loss};
  for (const StepResult& one : results) all.examples += one.examples;
  for (const StepResult& one : results) {
    const double share = 1.0 * one.examples / std::max<int64_t>(all.examples, 1);
    all.base_loss += share * one.base_loss;
    all.accuracy.top_1 += share * one.accuracy.top_1;
    all.accuracy.top_5 += share * one.accuracy.top_5;
  }
  return all;
}

// Broadcasts by an all-reduce to which the other replicas add zeros. Small tensors are packed together.
void share_tensors(Team& team, Store& store, const std::vector<std::string>& names) {
  struct Run {
    const std::string* name;
    int64_t first;
    int64_t count;
  };
  if (team.size() == 1) return;
  std::vector<Run> runs;
  std::vector<float> values;
  const auto flush = [&] {
    team.sum(values);
    float* next = values.data();
    for (const auto& [name, first, count] : std::exchange(runs, {}))
      store.write(*name, std::span(std::exchange(next, next + count), count), first);
    values.clear();
  };
  for (const std::string& name : names) {
    const int64_t size = store.map().at(name).type.elements();
    for (int64_t first = 0; first < size; first += Store::kChunk) {
      const Run& run = runs.emplace_back(&name, first, std::min(Store::kChunk, size - first));
      values.resize(values.size() + run.count);
      if (team.is_first()) store.read(name, std::span(values).last(run.count), first);
      if (std::ssize(values) >= 8 * Store::kChunk) flush();
    }
  }
  if (!values.empty()) flush();
}

void share_parameters_where(Team& team, Trainer& trainer, bool (*is_wanted)(const Parameter&)) {
  std::vector<std::string> names;
  for (const Parameter& parameter : trainer.parameters()) {
    if (is_wanted(parameter)) names.push_back(trainer.inferred_name(parameter));
  }
  share_tensors(team, trainer.store(), names);
  trainer.parameters_changed();
}

template <class T>
void share_scalar(Team& team, Store& store, const char* name) {
  if (store.map().contains(name)) store.set(name, team.gather_values(store.get<T>(name))[0]);
}

}  // namespace

void stop_if_any_is_interrupted(Team& team) { agree_to_go_on(team, pending_signal(), ""); }

JointStep step_together(Team& team, Trainer& trainer, Phase phase, Input& input, absl::FunctionRef<StepResult()> run,
                        bool heeds_signals, int64_t part) {
  JointStep step{};
  const Stopwatch stopwatch;
  std::string error;
  try {
    step.batch = input.next();
    trainer.feed(phase, step.batch, part);
    step.times.storage_wait_seconds = step.batch.storage_wait_seconds;
  } catch (const std::exception&) {
    error = describe_input_error(team);
  }
  step.input_wait = stopwatch.interval();
  step.times.input_wait_seconds = step.input_wait.seconds();
  agree_to_go_on(team, heeds_signals ? pending_signal() : 0, error);
  const Stopwatch running;
  const StepResult own = run_or_end_process(team, run);
  const double busy = step.times.input_wait_seconds + running.seconds();
  step.result = combined(team.gather_values(own));
  step.times.seconds = stopwatch.seconds();
  step.times.input_wait_seconds += trainer.device_times().upload_wait;
  if (team.size() > 1) step.times.communication_seconds = step.times.seconds - busy;
  return step;
}

JointStep step_in_parts(Team& team, Trainer& trainer, Input& input, int64_t parts,
                        absl::FunctionRef<StepResult(int64_t part)> run, bool heeds_signals) {
  JointStep step{};
  StepRecord times{};
  std::vector<StepResult> results(parts);
  for (int64_t part = 0; part < parts; ++part) {
    step = step_together(
        team, trainer, Phase::kTraining, input, [&] { return run(part); }, heeds_signals && part == 0, part);
    times.add_times(step.times);
    results[part] = step.result;
  }
  const double l2_loss = step.result.l2_loss;  // The update computes it.
  step.result = combined(results);
  step.result.l2_loss = l2_loss;
  step.times = times;
  return step;
}

std::string RunAhead::take_batch(JointStep& step) {
  if (taken_) return taken_->error;
  const Stopwatch stopwatch;
  try {
    taken_ = {input_->next()};
  } catch (const std::exception&) {
    taken_ = {.error = describe_input_error(*team_)};
  }
  step.batch = taken_->batch;
  step.input_wait = stopwatch.interval();
  step.times.input_wait_seconds += step.input_wait.seconds();
  step.times.storage_wait_seconds += step.batch.storage_wait_seconds;
  return taken_->error;
}

JointStep RunAhead::step(absl::FunctionRef<void(int64_t later)> start, bool is_free) {
  JointStep step{};
  const auto launch = [&](int64_t later) {
    run_or_end_process(*team_, [&] {
      trainer_->feed(Phase::kTraining, std::exchange(taken_, std::nullopt).value().batch);
      start(later);
    });
    ++under_way_;
  };
  if (under_way_ == 0) {
    since_last_step_ = {};
    const std::string error = take_batch(step);
    agree_to_go_on(*team_, pending_signal(), error);
    launch(0);
  }
  const bool is_ready = is_free && take_batch(step).empty() && pending_signal() == 0;
  if (std::ranges::count(team_->gather_values<int>(is_ready), 0) == 0) launch(1);
  step.result = combined(team_->gather_values(run_or_end_process(*team_, [&] { return trainer_->collect(); })));
  --under_way_;

  // The host's waits cost time only while the device had no work.
  StepRecord& times = step.times;
  times.seconds = std::exchange(since_last_step_, {}).seconds();
  const double idle = std::max(times.seconds - trainer_->device_times().work, 0.0);
  times.input_wait_seconds = std::min(times.input_wait_seconds + trainer_->device_times().upload_wait, idle);
  times.storage_wait_seconds = std::min(times.storage_wait_seconds, times.input_wait_seconds);
  if (team_->size() > 1) times.communication_seconds = idle - times.input_wait_seconds;
  return step;
}

void share_statistics(Team& team, Trainer& trainer) {
  share_parameters_where(team, trainer, [](const Parameter& p) { return p.is_moving_statistic(); });
}

void share_parameters(Team& team, Trainer& trainer) {
  share_parameters_where(team, trainer, [](const Parameter& p) { return p.role != Parameter::Role::kFixed; });
}

BorrowedParameters::BorrowedParameters(Team& team, Trainer& trainer) : trainer_(&trainer) {
  for (const Parameter& parameter : trainer.parameters()) {
    const std::string name = trainer.inferred_name(parameter);
    if (!team.is_first() && parameter.changes()) own_[name] = trainer.store().read_floats(name);
  }
  share_parameters(team, trainer);
}

void BorrowedParameters::give_back() {
  for (const auto& [name, values] : own_) trainer_->store().write(name, std::span(values));
  trainer_->parameters_changed();
}

void share_training_state(Team& team, Trainer& trainer) {
  Store& store = trainer.store();
  std::vector<std::string> names{kSlots};
  for (const Parameter& parameter : trainer.parameters()) {
    if (trainer.inferred_name(parameter) != parameter.name) names.push_back(parameter.name);
  }
  share_tensors(team, store, names);
  share_scalar<int64_t>(team, store, kUpdates);
  share_scalar<float>(team, store, kLossScale);
  share_scalar<int64_t>(team, store, kGoodSteps);
}

int64_t count_skipped(Team& team, const Input& input) {
  std::set<int64_t> all;
  for (const std::vector<int64_t>& some : team.gather_values(input.skipped_examples()))
    all.insert(some.begin(), some.end());
  return all.size();
}

}  // namespace cnnbench
