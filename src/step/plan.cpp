#include "step/plan.h"

namespace cnnbench {

int64_t Plan::workspace_bytes() const {
  int64_t bytes = 0;
  for (const auto& [phase, program] : programs) bytes = std::max(bytes, program.workspace_bytes);
  return bytes;
}

Plan make_plan(const PlanOptions& options, const Backend& backend, const KernelChoices& choices) {
  Plan plan{.options = options, .overhead_bytes = backend.overhead_bytes()};
  for (NetworkOptions each = options.network; const auto& [phase, batch] : options.batches) {
    each.phase = phase;
    each.batch = batch;
    Network network = build_network(*options.model, each);
    plan.programs[phase] = compile_step(network, phase, options.step, backend, choices, plan.store);
    plan.graphs[phase] = std::move(network.graph);
    plan.parameters = network.parameters;
  }
  return plan;
}

}  // namespace cnnbench
