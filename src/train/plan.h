#pragma once

#include "backend/program.h"
#include "data/loader.h"
#include "train/config.h"
#include "train/step_graph.h"

namespace cnnbench {

// A run with every decision made and nothing allocated.
struct Plan {
  // What the process needs beside tensors: code, libraries, generated kernels and thread stacks.
  static constexpr int64_t kProgramBytes = int64_t{32} << 20;

  StepGraph step;
  Program program;
  int64_t input_bytes;  // Batches on the host.

  int64_t total_bytes() const { return step.store.bytes() + program.workspace_bytes + input_bytes + kProgramBytes; }
};

LoaderOptions loader_options(const Config& config);

Plan make_plan(const Config& config, const Backend& backend, const KernelChoices& choices);

// The plan with the back end's default kernels. If it needs more than `available` bytes, throws a UserError that
// gives the largest batch that fits.
Plan plan_within(const Config& config, const Backend& backend, int64_t available);

}  // namespace cnnbench
