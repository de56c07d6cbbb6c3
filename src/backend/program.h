#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/store.h"

namespace cnnbench {

struct Address {
  enum class Space { kStore, kWorkspace };
  Space space;
  int64_t offset;
  int64_t bytes;
};

struct Launch {
  std::string layer;
  std::string op_type;
  int64_t flops = 0;
  Kernel kernel;

  std::vector<Address> inputs;
  std::vector<Address> outputs;
  Address scratch;

  Lane lane = Lane::kMain;
  std::vector<int> waits;  // The launches of other lanes that must end first. A launch's index is its event.
  bool signals = false;    // Whether any launch waits for this one.
};

// A graph with every decision made: what to launch, on which stream, over which bytes. It holds no memory.
struct Program {
  std::vector<Launch> launches;
  int64_t workspace_bytes = 0;
  int prologue = 0;  // This many launches come first and depend only on constants, so they need not run every step.
};

// The name of the candidate to use, by key_of(region). Other regions get their back end's default.
using KernelChoices = std::map<std::string, std::string>;
std::string key_of(const Region& region);

// Picks kernels, converts operands to the layouts they want, plans memory and orders the streams.
// The graph's stored values are added to `store`.
Program compile(const Graph& graph, const Backend& backend, const KernelChoices& choices, StoreMap& store);

// Sets `waits` and `signals` so that launches on different lanes never race for memory.
void order_lanes(std::vector<Launch>& launches);

}  // namespace cnnbench
