#include "run/memory_budget.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "results/step_history.h"
#include "run/inputs.h"

namespace cnnbench {
namespace {

Plan plan_for_batch(Config config, const Device& device, int64_t batch) {
  config.network.batch = batch == config.network.batch ? batch : round_up(batch, config.model->smallest_batch());
  Plan plan = make_plan(config.plan_options(), *device.backend, {});
  const bool is_host = device.platform->is_host;
  for (const auto& [phase, phase_batch] : plan.options.batches) {
    if (config.reads_pictures()) {
      plan.input_bytes += Loader::planned_bytes(loader_options(config, device, phase_batch));
    } else if (is_host) {
      plan.input_bytes += plan.store.at(in_phase(phase, kImages)).type.bytes();
    }
  }
  if (!is_host) return plan;
  constexpr int64_t kParquetLibrary = 24 << 20;
  if (config.data && config.data->format == DataFormat::kParquet) plan.overhead_bytes += kParquetLibrary;
  if (config.model->file) plan.overhead_bytes += config.model->file->resident_bytes;
  if (config.duration) plan.input_bytes += 2 * plan.store.bytes();  // A soak keeps two copies of the store.
  if (config.mode == Mode::kTrain && config.evaluates() && !config.update.is_shared)
    plan.input_bytes += plan.store.at(kWeights).type.bytes();  // See BorrowedParameters.
  plan.overhead_bytes += StepHistory::planned_bytes(config.epochs ? kEndless : config.timed_steps);
  return plan;
}

// Memory is close to linear in the batch, which makes for good guesses.
class MemoryModel {
 public:
  MemoryModel(const Config& config, const Device& device) : config_(&config), device_(&device) {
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

  int64_t bytes(int64_t batch) const { return plan_for_batch(*config_, *device_, batch).total_bytes(); }

  const Config* config_;
  const Device* device_;
  int64_t per_example_;
  int64_t fixed_;
};

// Offers the fewest parts that fit, and that make the same batch.
std::string advice_on_parts(Config config, const Device& device, int64_t largest) {
  constexpr int64_t kMostParts = 4096;
  const int64_t whole = config.replica_batch();
  for (int64_t& parts = config.step.parts; config.mode == Mode::kTrain && ++parts <= kMostParts;) {
    if (whole % parts != 0 || whole / parts > largest) continue;
    if (plan_for_batch(config, device, whole / parts).total_bytes() > device.available_bytes) continue;
    return fmt::format(" To keep {} images per step, give --batch_size={} --gradient_accumulation_steps={}.", whole,
                       whole / parts, parts);
  }
  return "";
}

std::string advice_on_recomputing(Config config, const Device& device) {
  if (config.mode != Mode::kTrain || std::exchange(config.step.recomputes, true)) return "";
  const int64_t bytes = plan_for_batch(config, device, config.network.batch).total_bytes();
  if (bytes > device.available_bytes) return "";
  return fmt::format(" With --recompute, batch size {} fits in {}, but it runs more slowly.", config.network.batch,
                     format_bytes(bytes));
}

}  // namespace

Plan plan_within_memory(const Config& config, const Device& device) {
  const int64_t batch = config.network.batch, available = device.available_bytes;
  // Libraries overflow on huge shapes, so if the pictures alone do not fit, the batch's memory is only estimated.
  const int64_t image_bytes = config.network.image_size * config.network.image_size * 3 * sizeof(float);
  if (config.evaluation.batch) {  // Checks inference first, as if it were a separate run.
    Config alone = config;
    alone.mode = Mode::kEvaluate;
    alone.network.batch = config.inference_batch();
    alone.evaluation.batch.reset();
    plan_within_memory(alone, device);
  }
  std::optional<int64_t> needed;
  try {
    if (batch <= available / image_bytes) {
      Plan plan = plan_for_batch(config, device, batch);
      if (plan.total_bytes() <= available) return plan;
      needed = plan.total_bytes();
    }
  } catch (const NoKernel&) {
    if (MemoryModel(config, device).estimate(batch) <= available) throw;
  }

  const MemoryModel memory(config, device);
  const int64_t largest = memory.largest_batch_within(available, batch);
  const std::string recomputing = needed ? advice_on_recomputing(config, device) : "";
  throw OutOfMemory(fmt::format("{} at batch size {} needs {}, but only {} is available", config.model->name, batch,
                                format_bytes(needed.value_or(memory.estimate(batch))), format_bytes(available)),
                    largest > 0 ? fmt::format("The largest that fits is --{}batch_size={}.{}{}",
                                              config.mode == Mode::kEvaluate && !config.classifies ? "eval_" : "",
                                              largest, advice_on_parts(config, device, largest), recomputing)
                    : recomputing.empty() ? "No batch size fits."
                                          : recomputing.substr(1));
}

}  // namespace cnnbench
