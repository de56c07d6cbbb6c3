#include "run/kernel_choice.h"

#include <algorithm>

#include "backend/tuning/tuner.h"
#include "base/cores.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "base/topology.h"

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
  const std::optional<Plan> other =
      plan.options.step.recomputes ? std::optional(make_plan(plain, backend, {})) : std::nullopt;
  for (const auto& [phase, graph] : (other ? *other : plan).graphs) tuned += tune(graph, backend, choices);
  if (tuned > 0) {
    log_field("Tuning",
              fmt::format("chose {} kernels in {:.1f} s, and saved them for later runs", tuned, stopwatch.seconds()));
  }
  return choices;
}

bool prefers_threads(int threads, const Device& device, const Checkpoint* checkpoint, const Plan& plan) {
  // A resumed run keeps its thread count, as another would round differently.
  if (checkpoint && checkpoint->kernels.facts.contains("threads")) {
    const std::string& earlier = checkpoint->kernels.facts.at("threads");
    if (earlier == std::to_string(threads)) return true;
    if (earlier == std::to_string(device.threads.compute)) return false;
  }
  set_thread_count(threads);
  const bool wins = is_faster(*make_cpu_backend(KernelSet::kTuned), *device.backend, plan.graphs.begin()->second);
  device.backend->activate();
  return wins;
}

}  // namespace

int choose_thread_count(const Config& config, const Device& device, Team& team, const Checkpoint* checkpoint,
                        const Plan& plan) {
  const int physical = Topology::of_this_machine().count_physical(allowed_cores());
  // A soak should load every logical CPU. So should a pool that also decodes pictures, which the tuner does not time.
  const bool wants_all = config.duration || (config.reads_pictures() && device.threads.decoding == 0);
  const bool has_choice = device.platform->is_host && config.kernels == KernelSet::kTuned && !config.dry_run &&
                          !wants_all && config.threads.compute == 0 && text_in_variable("OMP_NUM_THREADS").empty() &&
                          physical < device.threads.compute;
  const Checkpoint* resumed = config.mode == Mode::kTrain ? checkpoint : nullptr;
  const bool wins = has_choice && team.is_first() && prefers_threads(physical, device, resumed, plan);
  return team.gather_values<int>(wins)[0] != 0 && has_choice ? physical : device.threads.compute;
}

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
