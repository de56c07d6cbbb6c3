#pragma once

#include <map>

#include "backend/program.h"
#include "train/inputs.h"

namespace cnnbench {

// A run with every decision made and nothing allocated: a program for each phase that it needs, over one store.
// Its bytes are those of the device.
struct Plan {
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

Plan make_plan(const Config& config, Backend& backend, const KernelChoices& choices);

// The plan with the back end's default kernels. If it needs more than `available` bytes, throws a UserError that
// gives the largest batch that fits.
Plan plan_within(const Config& config, Backend& backend, int64_t available);

}  // namespace cnnbench
