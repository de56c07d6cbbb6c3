#include "check/self_check.h"

#include <algorithm>

#include "check/known_values.h"
#include "check/trials.h"

namespace cnnbench {
namespace {

// The models for the lower precisions: one has batch norm, and one has biases and dense layers.
constexpr std::string_view kRoughModels[] = {"resnet50_v1.5", "alexnet"};

std::optional<std::string> fault_in_step(Backend& backend, const KnownStep::Options& options, bool is_exact) {
  KnownStep step(backend, options);
  const StepValues first = step.train();
  const StepValues known = known_values(*options.model);
  if (auto fault = is_exact ? fault_in(first, known) : rough_fault_in(first, known)) return fault;
  if (!backend.can_record()) return std::nullopt;
  for (const auto& [column, value] : step.train()) {
    if (value != first.at(column))
      return fmt::format("{} is {} when replayed, but {} when launched", column, value, first.at(column));
  }
  return std::nullopt;
}

}  // namespace

std::vector<Check> checks_for(const PlatformTraits& platform, const std::optional<std::string>& model_name) {
  const bool gpu = !platform.is_host, fuses = platform.fuses;
  std::vector<Check> checks;
  for (const Precision& precision : kPrecisions) {
    if (!platform.has(precision)) continue;
    for (const Trial& trial :
         kernel_trials({.dtype = precision.dtype, .fused = fuses, .on_gpu = gpu, .tf32 = precision.is_tf32})) {
      checks.push_back({fmt::format("Kernels in {}", precision.name), trial.name, precision,
                        [trial](Backend& backend) { return fault_in(backend, trial); },
                        [trial](const Backend& backend) { return is_skipped(backend, trial); }});
    }

    const bool is_exact = precision == kFp32;
    for (const Model& model : all_models()) {
      if (model_name.value_or(model.name) != model.name) continue;
      if (!is_exact && (model.data_name != "imagenet" || std::ranges::count(kRoughModels, model.name) == 0)) continue;
      const std::string row =
          fmt::format("{}{} in {}", model.name, model.data_name == "cifar10" ? " (cifar10)" : "", precision.name);
      for (const bool rewrites : {false, true}) {
        if (rewrites && !fuses) continue;
        checks.push_back(
            {row, rewrites ? "a step with fused chains" : "a step", precision, [=, &model](Backend& backend) {
               return fault_in_step(backend, {&model, precision.dtype, rewrites, rewrites && !gpu}, is_exact);
             }});
      }
    }
  }
  return checks;
}

}  // namespace cnnbench
