#include "step/trainer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/tuning/ceilings.h"

namespace cnnbench {

Trainer::Trainer(Backend& backend, const Plan& plan)
    : backend_(&backend),
      parameters_(plan.parameters),
      parts_(plan.options.step.parts),
      store_(backend, plan.store),
      workspace_bytes_(plan.workspace_bytes()),
      workspace_(backend.allocate_workspace(workspace_bytes_, plan.programs.begin()->second)) {
  for (const auto& [phase, program] : plan.programs)
    executors_.emplace(phase, Executor(backend, program, store_, workspace_));
  constexpr int64_t kBytesOfScalars = 256;
  int64_t largest_batch = 0;
  for (const auto& [phase, batch] : plan.options.batches) largest_batch = std::max(largest_batch, batch);
  for (Flight& flight : flights_)
    flight.mailbox = backend.make_mailbox(largest_batch * sizeof(int32_t) + kBytesOfScalars);
}

void Trainer::fill(const std::string& name, Parameter::Start start, Random random) {
  if (start.mean == 0 && start.deviation == 0) return;
  const int64_t size = store_.map().at(name).type.elements();
  std::vector<float> values;
  for (int64_t first = 0; first < size; first += Store::kChunk) {
    values.resize(std::min(Store::kChunk, size - first));
    fill_truncated_normal(values, random / name / first, start.mean, start.deviation);
    store_.write(name, std::span(values), first);
  }
}

void Trainer::initialize(Random random, const StepOptions& options) {
  for (const Parameter& parameter : parameters_)
    parameter.values ? store_.write_floats(parameter.name, parameter.values())
                     : fill(parameter.name, parameter.start, random);
  if (!executors_.contains(Phase::kTraining)) return;
  store_.set(kLossScale, options.loss_scale);
  if (options.backward_share != 1) store_.set(kBackwardShare, options.backward_share);
  if (options.gradient_divisor != 1) store_.set(kGradientDivisor, options.gradient_divisor);
  for (const Parameter& parameter : parameters_) {
    if (!parameter.is_trained()) continue;
    for (const Optimizer::Slot& slot : options.optimizer.slots())
      fill(slot_name(parameter.name, slot.name), {slot.start}, random);
  }
}

void Trainer::load_kernels(Backend& backend, const Plan& plan) {
  Trainer disposable(backend, plan);
  disposable.executors_.at(Phase::kTraining).load_kernels();
}

std::span<float> Trainer::images_on_host(Phase phase) const {
  if (!backend_->is_host()) return {};
  const auto& [type, offset] = store_.map().at(in_phase(phase, kImages));
  return {reinterpret_cast<float*>(store_.data() + offset), type.bytes() / sizeof(float)};
}

void Trainer::feed(Phase phase, const Batch& batch, int64_t part) {
  store_.post(*next_flight().mailbox, in_phase(phase, kLabels), batch.labels);
  const std::string images = in_phase(phase, kImages);
  if (batch.staged != nullptr) {
    store_.write(images, *batch.staged);
    next_flight().mailbox->note_arrival();
  } else if (batch.images.data() != images_on_host(phase).data()) {
    store_.write(images, batch.images);
  }
  if (const std::string kept = of_part(images, part); parts_ > 1 && store_.map().contains(kept))
    batch.images.empty() ? store_.copy(images, kept) : store_.copy(kept, images);
}

void Trainer::start(Phase phase, std::optional<Stage> only) {
  Executor& executor = executors_.at(phase);
  if (std::exchange(prepared_, phase) != phase) executor.prepare();
  if (only) {
    executor.run(*only);
  } else if (std::exchange(profile_next_, false)) {
    launch_seconds_ = executor.run_timed();
  } else if (std::exchange(trace_next_, false)) {
    launch_times_ = executor.run_traced();
  } else {
    executor.start();
  }
  Flight& flight = next_flight();
  flight = {std::move(flight.mailbox)};
  store_.fetch(*flight.mailbox, in_phase(phase, kScores), flight.scores);
  if (phase == Phase::kTraining) store_.fetch(*flight.mailbox, kL2Loss, flight.l2_loss);
  executor.fetch_wait(*flight.mailbox, flight.wait);
  flight.mailbox->close();
  ++started_;
}

bool Trainer::can_run_ahead() const {
  return executor(Phase::kTraining).is_recorded() && !profile_next_ && !trace_next_;
}

StepResult Trainer::collect() {
  const Flight& flight = flights_[collected_++ % flights_.size()];
  device_times_ = flight.mailbox->collect();
  exposed_seconds_ = flight.wait.seconds();
  const auto& scores = flight.scores;
  const double divisor = std::max(scores[SoftmaxLoss::kExamples], 1.0F);
  return {.base_loss = scores[SoftmaxLoss::kLoss] / divisor,
          .accuracy = {scores[SoftmaxLoss::kTop1] / divisor, scores[SoftmaxLoss::kTop5] / divisor},
          .l2_loss = flight.l2_loss,
          .examples = static_cast<int64_t>(scores[SoftmaxLoss::kExamples])};
}

std::string Trainer::inferred_name(const Parameter& parameter) const {
  return store_.map().contains(average_name(parameter.name)) ? average_name(parameter.name) : parameter.name;
}

void Trainer::start_training(const Rates& rates, int64_t position, std::optional<Stage> only) {
  const auto post = [&](const char* name, auto value) {
    store_.post(*next_flight().mailbox, name, std::span(&value, 1));
  };
  post(kLearningRates, std::array{static_cast<float>(rates.backbone), static_cast<float>(rates.last_layer)});
  if (store_.map().contains(kAverageDecay)) post(kAverageDecay, static_cast<float>(rates.average_decay));
  post(kPosition, position);
  start(Phase::kTraining, only);
}

StepResult Trainer::train(const Rates& rates, int64_t position, std::optional<Stage> only) {
  start_training(rates, position, only);
  return collect();
}

StepResult Trainer::infer() {
  start(Phase::kInference);
  return collect();
}

// The moving statistics follow only the first part, as those of several replicas follow only the first replica.
StepResult Trainer::train_part(const Rates& rates, int64_t position, int64_t part) {
  if (parts_ == 1) return train(rates, position);
  const bool is_first = part == 0, is_last = part == parts_ - 1;
  if (const std::vector<float> zeros(kAlignment / sizeof(float)); is_first)
    store_.fill(kGradientSum, std::as_bytes(std::span(zeros)));
  const StepResult result = train(rates, position, is_last ? std::nullopt : std::optional(Stage::kGradients));
  for (const Parameter& parameter : parameters_) {
    if (!parameter.is_moving_statistic()) continue;
    if (is_first) store_.copy(of_part(parameter.name, 0), parameter.name);
    if (is_last) store_.copy(parameter.name, of_part(parameter.name, 0));
  }
  return result;
}

std::optional<double> Trainer::measure_bandwidth() {
  prepared_.reset();
  return measure_bandwidth_in(*backend_, workspace_, workspace_bytes_);
}

}  // namespace cnnbench
