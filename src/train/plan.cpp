#include "train/plan.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "results/step_history.h"

namespace cnnbench {
namespace {

Plan plan_for_batch(Config config, Backend& backend, int64_t batch) {
  config.network.batch = batch;
  return make_plan(config, backend, {});
}

// Memory is close to linear in the batch, which makes for good guesses.
class MemoryModel {
 public:
  MemoryModel(const Config& config, Backend& backend) : config_(&config), backend_(&backend) {
    const int64_t small = bytes(kSmallBatch);
    per_example_ = std::max<int64_t>((bytes(2 * kSmallBatch) - small) / kSmallBatch, 1);
    fixed_ = small - kSmallBatch * per_example_;
  }

  int64_t estimate(int64_t batch) const { return fixed_ + batch * per_example_; }

  // Searches [0, too_large).
  int64_t largest_batch_within(int64_t available, int64_t too_large) const {
    int64_t fits = 0;
    int64_t guess = (available - fixed_) / per_example_;
    while (fits + 1 < too_large) {
      guess = std::clamp(guess, fits + 1, too_large - 1);
      const int64_t spare = available - bytes(guess);
      (spare >= 0 ? fits : too_large) = guess;
      guess += spare / per_example_;
    }
    return fits;
  }

 private:
  static constexpr int64_t kSmallBatch = 32;

  int64_t bytes(int64_t batch) const { return plan_for_batch(*config_, *backend_, batch).total_bytes(); }

  const Config* config_;
  Backend* backend_;
  int64_t per_example_;
  int64_t fixed_;
};

}  // namespace

int64_t Plan::workspace_bytes() const {
  int64_t bytes = 0;
  for (const auto& [phase, program] : programs) bytes = std::max(bytes, program.workspace_bytes);
  return bytes;
}

Plan make_plan(const Config& config, Backend& backend, const KernelChoices& choices) {
  Plan plan{.overhead_bytes = backend.overhead_bytes()};
  const auto add = [&](Phase phase, int64_t batch) {
    NetworkOptions options = config.network;
    options.phase = phase;
    options.batch = batch;
    Network network = build_network(*config.model, options);
    plan.parameters = network.parameters;
    plan.graphs[phase] = phase == Phase::kTraining
                             ? training_step(std::move(network), config.step, backend.wants_fusion(), plan.store)
                             : inference_step(std::move(network), backend.wants_fusion());
    plan.programs[phase] = compile(plan.graphs[phase], backend, choices, plan.store);
    if (config.data) {
      plan.input_bytes += Loader::planned_bytes(loader_options(config, backend, batch));
    } else if (config.gpus == nullptr) {
      plan.input_bytes += plan.store.at(in_phase(phase, kImages)).type.bytes();
    }
  };
  if (config.mode == Mode::kTrain) add(Phase::kTraining, config.network.batch);
  if (config.exchanges_gradients() && config.update.is_compact)
    plan.store.add(kCompactGradients, {DType::kF16, plan.store.at(kGradients).type.shape});
  if (config.mode != Mode::kTrain || config.evaluates()) add(Phase::kInference, config.inference_batch());
  if (config.gpus != nullptr) return plan;

  if (config.duration) plan.input_bytes += 2 * plan.store.bytes();  // A soak's copies.
  if (config.mode == Mode::kTrain && config.evaluates() && !config.update.is_shared)
    plan.input_bytes += plan.store.at(kWeights).type.bytes();  // See BorrowedParameters.
  plan.overhead_bytes += StepHistory::planned_bytes(config.epochs ? kEndless : config.timed_steps);
  return plan;
}

Plan plan_within(const Config& config, Backend& backend, int64_t available) {
  const int64_t batch = config.network.batch;
  // Libraries overflow on absurd shapes, so a batch whose pictures alone do not fit is only estimated.
  const int64_t image_bytes = config.network.image_size * config.network.image_size * 3 * sizeof(float);
  if (config.evaluation.batch) {  // Inference alone, as if it were a run of its own.
    Config alone = config;
    alone.mode = Mode::kEvaluate;
    alone.network.batch = config.inference_batch();
    alone.evaluation.batch.reset();
    plan_within(alone, backend, available);
  }
  std::optional<int64_t> needed;
  try {
    if (batch <= available / image_bytes) {
      Plan plan = make_plan(config, backend, {});
      if (plan.total_bytes() <= available) return plan;
      needed = plan.total_bytes();
    }
  } catch (const NoKernel&) {
    if (MemoryModel(config, backend).estimate(batch) <= available) throw;
  }

  const MemoryModel memory(config, backend);
  const int64_t largest = memory.largest_batch_within(available, batch);
  // The first words are TensorFlow's, which scripts look for when they search for the largest batch.
  throw UserError("OOM when allocating tensors: {} at batch size {} needs {}, but only {} is available. {}",
                  config.model->name, batch, format_bytes(needed.value_or(memory.estimate(batch))),
                  format_bytes(available),
                  largest > 0 ? fmt::format("The largest that fits is --{}batch_size={}.",
                                            config.mode == Mode::kEvaluate ? "eval_" : "", largest)
                              : "No batch size fits.");
}

}  // namespace cnnbench
