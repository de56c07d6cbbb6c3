#pragma once

// A Plan is a run with every decision made and nothing allocated: a program for each of its phases, over one store.

#include "step/step_graph.h"

namespace cnnbench {

struct PlanOptions {
  const Model* model;
  NetworkOptions network;  // Each phase overrides the batch size in it.
  std::map<Phase, int64_t> batches{{Phase::kTraining, network.batch}};
  StepOptions step;
};

// Its sizes are bytes of device memory.
struct Plan {
  PlanOptions options;
  std::vector<Parameter> parameters;
  StoreMap store;
  std::map<Phase, Graph> graphs;
  std::map<Phase, Program> programs;
  int64_t input_bytes = 0;     // Batches on their way to the store.
  int64_t overhead_bytes = 0;  // See Backend.

  // The phases take turns in one workspace.
  int64_t workspace_bytes() const;
  int64_t total_bytes() const { return store.bytes() + workspace_bytes() + input_bytes + overhead_bytes; }
};

// With no choices, it has the default kernels and no rewrites. The tuner starts from the graphs of such a plan.
Plan make_plan(const PlanOptions& options, const Backend& backend, const KernelChoices& choices);

}  // namespace cnnbench
