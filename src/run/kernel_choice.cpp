#include "run/kernel_choice.h"

#include <algorithm>

#include "backend/tuning/tuner.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

KernelChoices followed_by(const Plan& plan) {
  KernelChoices choices;
  for (const auto& [phase, program] : plan.programs) choices.insert(program.choices.begin(), program.choices.end());
  return choices;
}

KernelChoices tuned_choices(Backend& backend, const Plan& plan, const Checkpoint* checkpoint) {
  // A checkpoint's choices come first, as other kernels would round differently.
  KernelChoices choices =
      checkpoint && checkpoint->kernels.facts == backend.facts() ? checkpoint->kernels.choices : KernelChoices();
  choices.merge(cached_choices(backend));
  const Stopwatch stopwatch;
  int tuned = 0;
  PlanOptions plain = plan.options;  // Rewrites are made before recomputation, so they are tuned without it.
  plain.step.recomputes = false;
  for (const auto& [phase, graph] : plan.options.step.recomputes ? make_plan(plain, backend, {}).graphs : plan.graphs)
    tuned += tune(graph, backend, choices);
  if (tuned > 0) {
    log_field("Tuning",
              fmt::format("chose {} kernels in {:.1f} s, and saved them for later runs", tuned, stopwatch.seconds()));
  }
  return choices;
}

}  // namespace

TunedKernels choose_kernels(KernelSet kernels, const Device& device, Team& team, const Checkpoint* checkpoint,
                            Plan& plan) {
  Backend& backend = *device.backend;
  const auto devices = team.gather_values(std::pair(kernels, backend.facts()));
  const int leader = std::ranges::find(devices, devices[team.rank()]) - devices.begin();
  const auto plan_with = [&](const KernelChoices& choices) {
    Plan result = make_plan(plan.options, backend, choices);
    result.input_bytes = plan.input_bytes;
    result.overhead_bytes = plan.overhead_bytes;
    return result;
  };
  const bool leads = kernels == KernelSet::kTuned && leader == team.rank();
  std::optional<Plan> faster;
  if (leads) faster = plan_with(tuned_choices(backend, plan, checkpoint));
  const KernelChoices shared = team.gather_values(faster ? followed_by(*faster) : KernelChoices())[leader];
  if (!faster) faster = plan_with(shared);
  const bool fits = faster->total_bytes() <= device.available_bytes;
  if (!fits) print_notice("the fastest kernels need more memory than is available, so the default kernels are used.");
  plan = fits ? std::move(*faster) : plan_with({});
  return {backend.facts(), followed_by(plan)};
}

}  // namespace cnnbench
