#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace cnnbench {

// What one kernel computes: an op, which may be several fused ones, at given types.
struct Region {
  Op op;
  Types inputs;
  Types outputs;
  std::vector<int> constants;  // The inputs whose conversion to another layout costs a step nothing.

  template <class O>
  const O& as() const {
    return std::get<O>(op);
  }
};

inline Region region_of(const Graph& graph, const Node& node) {
  Region region{node.op, graph.types(node.inputs), graph.types(node.outputs)};
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (graph.is_constant(node.inputs[i])) region.constants.push_back(i);
  }
  return region;
}

// The device addresses that a kernel works on, in the order of its op's inputs and outputs.
struct Operands {
  std::vector<void*> inputs;
  std::vector<void*> outputs;
  void* scratch = nullptr;

  // Null past the last one, for the operands that an op may lack.
  template <class T>
  const T* input(size_t index) const {
    return index < inputs.size() ? static_cast<const T*>(inputs[index]) : nullptr;
  }
  template <class T>
  T* output(size_t index) const {
    return index < outputs.size() ? static_cast<T*>(outputs[index]) : nullptr;
  }
};

// The streams of a device. The side lane takes work that the main one need not wait for, and the transfer lane sums
// over replicas.
enum class Lane { kMain, kSide, kTransfer };
inline constexpr int kLaneCount = 3;

using Work = std::function<void()>;

// A queue of work on a device. Work in one stream runs in order; events order it between streams.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void signal(int event) = 0;  // Once the work queued so far is done.
  virtual void wait(int event) = 0;    // Holds back later work until then.
  virtual void synchronize() = 0;      // Holds back the caller until the stream is empty.
  // Queues a function of the host, which must outlive that. On a GPU it must not wait for anything.
  virtual void call(const Work& work) = 0;
};

// Queues a kernel's work. Runs every step, so it allocates, looks up and decides nothing.
using Task = std::function<void(Stream&)>;

// A library would not start a kernel that it had offered.
class KernelRefused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Kernel;

// An element order or type that a kernel wants for an operand in place of the graph's.
struct Layout {
  std::string id;  // Equal for equal layouts.
  int64_t bytes;
  std::shared_ptr<const Kernel> conversion;  // From the graph's form for an input, back to it for an output.
  bool lasts = false;                        // It is small, so later kernels read this copy rather than make their own.
};

// An implementation of a Region. Cheap to make, as plans are made from it; the slow work goes in `bind`.
struct Kernel {
  std::string name;
  int64_t scratch_bytes = 0;  // Supplied by the memory plan. Its contents do not last.
  Lane lane = Lane::kMain;    // Also of the conversions of its outputs.
  std::map<int, Layout> input_layouts;
  std::map<int, Layout> output_layouts;
  std::function<Task(const Operands&)> bind;
};

// One way to implement a Region. `make` gives nothing if that way turns out not to suit it.
struct Candidate {
  std::string name;  // Stored with the tuner's choices, so keep it stable.
  std::function<std::optional<Kernel>()> make;
  bool is_long_shot = false;  // Worth the tuner's time only where none of the others beats the default.
  bool is_rank = false;       // Its name is only its place in a library's list, and means nothing for another region.
};

// A kernel that does its work on the host before it returns.
inline Kernel host_kernel(std::string name, const Region& region, void (*run)(const Region&, const Operands&),
                          int64_t scratch_bytes = 0) {
  const auto bind = [region, run](const Operands& operands) -> Task {
    return [region, run, operands](Stream&) { run(region, operands); };
  };
  return {.name = std::move(name), .scratch_bytes = scratch_bytes, .bind = bind};
}

}  // namespace cnnbench
