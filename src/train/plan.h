#pragma once

#include <map>

#include "backend/program.h"
#include "train/inputs.h"

namespace cnnbench {

// A run with every decision made and nothing allocated: a program for each phase that it needs, over one store.
struct Plan {
  // What the process needs beside tensors: code, libraries, generated kernels and thread stacks.
  static constexpr int64_t kProgramBytes = int64_t{32} << 20;

  std::vector<Parameter> parameters;
  StoreMap store;
  std::map<Phase, Graph> graphs;
  std::map<Phase, Program> programs;
  int64_t input_bytes = 0;  // Batches on the host.

  // The phases take turns in one workspace.
  int64_t workspace_bytes() const;
  int64_t total_bytes() const { return store.bytes() + workspace_bytes() + input_bytes + kProgramBytes; }
};

Plan make_plan(const Config& config, const Backend& backend, const KernelChoices& choices);

// The plan with the back end's default kernels. If it needs more than `available` bytes, throws a UserError that
// gives the largest batch that fits.
Plan plan_within(const Config& config, const Backend& backend, int64_t available);

}  // namespace cnnbench
