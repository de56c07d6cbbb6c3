#pragma once

// What a back end offers for an op: candidates, each of which makes a kernel, which is then bound to memory.

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "graph/graph.h"

namespace cnnbench {

// No back end has a kernel for these. A View is only an address, and a Collective runs an AllReduce.
template <class O>
inline constexpr bool kNeedsNoKernel = std::is_same_v<O, View> || std::is_same_v<O, AllReduce>;

// What one kernel computes: an op at given types.
struct OpSignature {
  Op op;
  Types inputs;
  Types outputs;
  std::vector<int> constants;  // The constant inputs. Converting their layout costs no time in a step.

  const TensorType& operator[](In input) const { return inputs.at(input.index); }
  const TensorType& operator[](Out output) const { return outputs.at(output.index); }
  template <class... O>
  bool is() const {
    return (std::holds_alternative<O>(op) || ...);
  }
  template <class O>
  const O& as() const {
    return std::get<O>(op);
  }
};

inline OpSignature signature_of(const Graph& graph, const Node& node) {
  OpSignature signature{node.op, graph.types(node.inputs), graph.types(node.outputs)};
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (graph.is_constant(node.inputs[i])) signature.constants.push_back(i);
  }
  return signature;
}

// The device addresses that a kernel works on. Asking for an operand that is absent throws, except in find().
struct Operands {
  std::vector<void*> inputs;
  std::vector<void*> outputs;
  void* scratch = nullptr;

  void* operator[](In input) const { return inputs.at(input.index); }
  void* operator[](Out output) const { return outputs.at(output.index); }
  template <class T>
  const T* get(In input) const {
    return static_cast<const T*>((*this)[input]);
  }
  template <class T>
  T* get(Out output) const {
    return static_cast<T*>((*this)[output]);
  }
  // Returns null for an operand that this form of the op lacks.
  template <class T, class Name>
  auto* find(Name name) const {
    return name.index < (std::is_same_v<Name, In> ? inputs : outputs).size() ? get<T>(name) : nullptr;
  }
};

// The vectors of a batch norm.
struct Norm {
  const float* gamma;
  const float* beta;
  const float* mean;
  const float* variance;
  float epsilon;
};

template <class O>
Norm norm_of(const O& op, const Operands& io, float epsilon) {
  return {io.get<float>(op.kGamma), io.get<float>(op.kBeta), io.get<float>(op.kMean), io.get<float>(op.kVariance),
          epsilon};
}

// The streams of a device. The side lane takes work that the main one need not wait for, and the transfer lane sums
// over replicas.
enum class Lane { kMain, kSide, kTransfer };
inline constexpr int kLaneCount = 3;

using Work = std::function<void()>;

// A queue of work on a device. Work in one stream runs in order, and events order it between streams.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void signal(int event) = 0;  // The event happens once the work queued so far is done.
  virtual void wait(int event) = 0;    // Later work waits for the event.
  virtual void synchronize() = 0;      // The caller waits until the stream is empty.
  // Queues a host function, which must stay alive until it has run. On a GPU it must not wait for anything.
  virtual void call(const Work& work) = 0;
};

// Queues a kernel's work. It runs every step, so it allocates, looks up and decides nothing.
using Task = std::function<void(Stream&)>;

// Thrown when a library refuses to launch a kernel that it had offered.
class KernelRefused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Kernel;

// An element order or type that a kernel wants for an operand in place of the graph's.
struct Layout {
  std::string id;  // It is equal for equal layouts.
  int64_t bytes;
  std::shared_ptr<const Kernel> conversion;  // It converts an input from the graph's form, or an output back to it.
  bool lasts = false;                        // It is small, so later kernels read this copy rather than make their own.
  // If set, it may return a conversion that also does the work of the op which gives the input, from that op's input.
  std::function<std::optional<Kernel>(const OpSignature&)> conversion_with;
};

// An implementation of an OpSignature. Plans are made from it, so it is cheap to make; the slow work goes in `bind`.
struct Kernel {
  std::string name;
  int64_t scratch_bytes = 0;  // The memory plan supplies this space. Its contents do not last.
  Lane lane = Lane::kMain;    // The conversions of its outputs run there too.
  std::map<In, Layout> input_layouts;
  std::map<Out, Layout> output_layouts;
  std::function<Task(const Operands&)> bind;
  bool uses_winograd = false;  // If true, it does far fewer operations than its op's flop count.
  bool is_all_reduce = false;  // It waits for other replicas.
  bool keeps_inputs = false;   // It cannot work in place, though its op can.
  // The memory traffic beyond one pass over each operand. Only a GPU's kernels count it, as a CPU's cache hides it.
  int64_t extra_bytes = 0;
};

// One way to implement an OpSignature. `make` returns nullopt if that way does not support the signature.
struct Candidate {
  std::string name;  // The tuner's choices store it, so keep it stable.
  std::function<std::optional<Kernel>()> make;
  bool is_long_shot = false;  // The tuner tries it only if no other candidate beats the default.
  bool is_rank = false;       // Its name is only its place in a library's list, which differs from op to op.
};

inline Candidate candidate_of(const Kernel& kernel) {
  return {kernel.name, [kernel] { return kernel; }};
}

// A kernel that does its work on the host before it returns.
inline Kernel host_kernel(std::string name, const OpSignature& signature,
                          void (*run)(const OpSignature&, const Operands&), int64_t scratch_bytes = 0) {
  const auto bind = [signature, run](const Operands& operands) -> Task {
    return [signature, run, operands](Stream&) { run(signature, operands); };
  };
  return {.name = std::move(name), .scratch_bytes = scratch_bytes, .bind = bind};
}

// Runs tasks one after the other.
inline Task in_sequence(std::vector<Task> tasks) {
  return [tasks = std::move(tasks)](Stream& stream) {
    for (const Task& task : tasks) task(stream);
  };
}

}  // namespace cnnbench
