#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/store.h"
#include "base/error.h"
#include "graph/rewrites.h"

namespace cnnbench {

struct Address {
  enum class Space { kStore, kWorkspace };
  Space space;
  int64_t offset;
  int64_t bytes;

  bool operator==(const Address&) const = default;
};

bool overlap(const Address& a, const Address& b);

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

// By key: the name of a region's candidate, or kFused or kApart for a rewrite. Other regions get their back end's
// default, and other rewrites are not made.
using KernelChoices = std::map<std::string, std::string>;
inline constexpr const char* kFused = "fused";
inline constexpr const char* kApart = "apart";
std::string key_of(const Region& region);
std::string key_of(const Graph& graph, const Rewrite& change);

// A library has limits of its own, as on the size of a tensor.
class NoKernel : public UserError {
 public:
  explicit NoKernel(const std::string& key)
      : UserError("this device has no kernel for {}. Try a smaller --batch_size, or another --precision.", key) {}
};

bool has_kernels_for(const Graph& graph, const Rewrite& change, const Backend& backend);

// A graph with every decision made: what to launch, on which stream, over which bytes. It holds no memory.
struct Program {
  std::vector<Launch> launches;
  int64_t workspace_bytes = 0;
  int prologue = 0;  // This many launches come first and depend only on constants, so they need not run every step.
  KernelChoices choices;  // Those that it follows.
  bool is_recordable = true;
};

// Makes rewrites, picks kernels, converts operands to the layouts they want, plans memory and orders the streams.
// The graph's stored values are added to `store`.
Program compile(Graph graph, const Backend& backend, const KernelChoices& choices, StoreMap& store);

// Sets `waits` and `signals` so that launches on different lanes never race for memory.
void order_lanes(std::vector<Launch>& launches);

}  // namespace cnnbench
