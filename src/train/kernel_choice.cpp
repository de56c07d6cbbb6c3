#include "train/kernel_choice.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "backend/tuner.h"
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
  for (const auto& [phase, graph] : plan.graphs) tuned += tune(graph, backend, choices);
  if (tuned > 0) {
    log_field("Tuning",
              fmt::format("chose {} kernels in {:.1f} s, and saved them for later runs", tuned, stopwatch.seconds()));
  }
  return choices;
}

}  // namespace

TunedKernels choose_kernels(const Config& config, Backend& backend, Team& team, const Checkpoint* checkpoint,
                            int64_t available_bytes, Plan& plan) {
  const std::vector<std::string> devices = team.gather(fmt::format("{} {}", config.kernels_name, backend.facts()));
  const int leader = std::ranges::find(devices, devices[team.rank()]) - devices.begin();
  const bool tunes = config.kernels == KernelSet::kTuned;
  std::optional<Plan> faster;
  if (tunes && leader == team.rank()) faster = make_plan(config, backend, tuned_choices(backend, plan, checkpoint));
  const std::string shared = team.gather(faster ? to_text(followed_by(*faster)) : "")[leader];
  if (tunes && !faster) faster = make_plan(config, backend, choices_in(shared));

  if (faster) {
    faster->input_bytes = plan.input_bytes;
    if (faster->total_bytes() <= available_bytes) {
      plan = std::move(*faster);
    } else {
      print_notice("the fastest kernels need more memory than is available, so the default ones run.");
    }
  }
  return {backend.facts(), followed_by(plan)};
}

}  // namespace cnnbench
