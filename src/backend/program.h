#pragma once

// A Program is a graph with every decision made: what to launch, on which stream, and over which bytes. It holds no
// memory, so it also serves as the plan of a run.

#include "backend/candidates.h"
#include "backend/store.h"

namespace cnnbench {

struct Address {
  enum class Space { kStore, kWorkspace };
  Space space;
  int64_t offset;
  int64_t bytes;
};

bool overlap(const Address& a, const Address& b);

struct Launch {
  std::string layer;
  std::string label;  // The label of its op.
  int64_t flops = 0;
  Kernel kernel;
  std::vector<Address> inputs;
  std::vector<Address> outputs;
  Address scratch;
  Lane lane = Lane::kMain;
  Stage stage = Stage::kGradients;
  std::vector<int> waits;  // The launches of other lanes that must end first. A launch's index is its event.
  bool signals = false;    // Whether any launch waits for this one.

  int64_t operand_bytes() const;
  // The bytes that it reads and writes in all its passes.
  int64_t moved_bytes() const { return operand_bytes() + kernel.extra_bytes; }
};

struct Program {
  std::vector<Launch> launches;
  int64_t workspace_bytes = 0;
  int prologue = 0;  // This many launches come first and depend only on constants, so they need not run every step.
  KernelChoices choices;  // The tuner's choices that this program uses.

  // Returns a task for each launch.
  std::vector<Task> bind(absl::FunctionRef<void*(const Address&)> locate) const;
};

// Picks kernels, converts operands to the layouts that they want, plans memory and orders the streams. The graph's
// stored values are added to `store`.
Program compile(const Graph& graph, const Backend& backend, const KernelChoices& choices, StoreMap& store);

// Sets `waits` and `signals` so that launches on different lanes never race for memory.
void order_lanes(std::vector<Launch>& launches);

}  // namespace cnnbench
