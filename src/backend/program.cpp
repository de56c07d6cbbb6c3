#include "backend/program.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <stdexcept>
#include <utility>

#include "graph/memory_plan.h"

namespace cnnbench {
namespace {

// Turns nodes into launches over numbered buffers. A graph's values keep their ids; scratch space and operands in
// other layouts get the numbers after them.
class Lowering {
 public:
  Lowering(const Graph& graph, StoreMap& store) : graph_(&graph) {
    for (Value value{0}; value.id < graph.value_count(); ++value.id) {
      const int buffer = new_buffer(graph.type(value).bytes());
      if (graph.is_constant(value)) constants_.insert(buffer);
      if (!graph.is_stored(value)) continue;
      store.add(graph.name(value), graph.type(value));
      buffers_[buffer].space = Address::Space::kStore;
      buffers_[buffer].offset = store.at(graph.name(value)).offset;
    }
  }

  void add_view(const Node& node, int64_t first_byte) {
    const int whole = node[View::kX].id, part = node[View::kY].id;
    if (buffers_[part].space == Address::Space::kStore) throw std::logic_error("a view cannot be stored");
    buffers_[part] = {buffers_[whole].space, buffers_[whole].offset + first_byte, buffers_[part].bytes};
    owners_[part] = owners_[whole];
  }

  // Conversions of layouts go before and after the node's own launch.
  void add(const Node& node, const Kernel& kernel) {
    BufferUse use{.overwrites = kernel.keeps_inputs ? Overwrites{} : overwrites_of(node.op)};
    for (const Value input : node.inputs) use.reads.push_back(input.id);
    for (const Value output : node.outputs) use.writes.push_back(output.id);

    // Neighbouring nodes share conversions, as a convolution's two gradients do for dy. Keeping conversions for longer
    // would keep a second copy of the activations.
    const Conversions previous = conversions_;
    if (node.stage != Stage::kExchange) conversions_.clear();  // A bucket may be sent between the two.
    for (const auto& [input, layout] : kernel.input_layouts) {
      const size_t index = input.index;
      const std::pair key{use.reads[index], layout.id};
      const Conversions& known = layout.lasts ? lasting_conversions_ : previous;
      const bool shared = known.contains(key);
      use.reads[index] = shared ? known.at(key) : new_buffer(layout.bytes);
      (layout.lasts ? lasting_conversions_ : conversions_)[key] = use.reads[index];
      if (!shared) convert_input(node, layout, node[input], use.reads[index]);
    }
    for (const auto& [output, layout] : kernel.output_layouts) use.writes[output.index] = new_buffer(layout.bytes);
    append({.layer = node.layer,
            .label = label_of(node.op),
            .flops = flops_of(node.op),
            .kernel = kernel,
            .lane = kernel.lane,
            .stage = node.stage},
           use);
    for (const auto& [output, layout] : kernel.output_layouts)
      append(conversion_for(node, *layout.conversion, kernel.lane), {{use.writes[output.index]}, {node[output].id}});
    for (const Value output : node.outputs) writers_[output] = &node;
  }

  Program finish() && {
    drop_absorbed_launches();
    std::vector<int64_t> sizes(buffers_.size());
    std::ranges::transform(buffers_, sizes.begin(), [](const Address& buffer) {
      return buffer.space == Address::Space::kWorkspace ? buffer.bytes : 0;
    });
    const MemoryPlan plan = plan_memory(sizes, lifetimes());
    for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i].offset += plan.offsets[owners_[i]];

    for (size_t i = 0; i < launches_.size(); ++i) {
      Launch& launch = launches_[i];
      for (const int buffer : uses_[i].reads) launch.inputs.push_back(buffers_[buffer]);
      for (const int buffer : uses_[i].writes) launch.outputs.push_back(buffers_[buffer]);
      launch.scratch = launch.outputs.back();
      launch.outputs.pop_back();
    }
    order_lanes(launches_);
    return {std::move(launches_), plan.bytes, prologue_};
  }

 private:
  using Conversions = std::map<std::pair<int, std::string>, int>;  // (buffer, layout) -> converted buffer

  int new_buffer(int64_t bytes) {
    buffers_.push_back({Address::Space::kWorkspace, 0, bytes});
    return owners_.emplace_back(owners_.size());
  }

  static Launch conversion_for(const Node& node, const Kernel& kernel, Lane lane) {
    return {.layer = node.layer, .label = "Reorder", .kernel = kernel, .lane = lane, .stage = node.stage};
  }

  // A conversion for the side lane goes to the start of the step, so that it is done when the main lane needs it. That
  // is possible only if the step does not compute its input.
  void convert_input(const Node& node, const Layout& layout, Value input, int to) {
    const Node* source = writers_.contains(input) ? writers_[input] : nullptr;
    if (source != nullptr && layout.conversion_with) {
      if (const std::optional<Kernel> both = layout.conversion_with(signature_of(*graph_, *source))) {
        absorbed_.insert(input.id);
        return append(conversion_for(node, *both, Lane::kMain), {{source->inputs[0].id}, {to}});
      }
    }
    const bool is_early = layout.conversion->lane == Lane::kSide && source == nullptr && graph_->is_stored(input);
    append(conversion_for(node, *layout.conversion, is_early ? Lane::kSide : Lane::kMain), {{input.id}, {to}},
           is_early);
  }

  void drop_absorbed_launches() {
    for (const BufferUse& use : uses_) {
      for (const int buffer : use.reads) absorbed_.erase(owners_[buffer]);
    }
    for (int i = std::ssize(uses_) - 1; i >= prologue_; --i) {
      const int result = uses_[i].writes[0];
      if (!absorbed_.contains(result) || buffers_[result].space == Address::Space::kStore) continue;
      uses_.erase(uses_.begin() + i);
      launches_.erase(launches_.begin() + i);
    }
  }

  // Returns the uses of the buffers, with extra reads that only extend some lifetimes.
  std::vector<BufferUse> lifetimes() const {
    // The main lane may run this many launches past a side launch before it reuses that launch's memory.
    constexpr size_t kLead = 6;
    std::vector<BufferUse> uses = uses_;
    uses.emplace_back();
    for (size_t i = prologue_; i < uses_.size(); ++i) {
      // What a step reads of the prologue's results must outlast the step.
      std::ranges::copy_if(uses_[i].reads, std::back_inserter(uses.back().reads),
                           [&](int buffer) { return constants_.contains(buffer); });
      if (launches_[i].lane != Lane::kSide) continue;
      std::vector<int>& later = uses[std::min(i + kLead, uses_.size())].reads;
      later.insert(later.end(), uses_[i].reads.begin(), uses_[i].reads.end());
      later.insert(later.end(), uses_[i].writes.begin(), uses_[i].writes.end());
    }
    for (BufferUse& use : uses) {
      for (int& buffer : use.reads) buffer = owners_[buffer];
    }
    return uses;
  }

  // Scratch space is planned as one more output, which nothing reads.
  void append(Launch launch, BufferUse use, bool is_early = false) {
    const bool constant = std::ranges::all_of(use.reads, [&](int buffer) { return constants_.contains(buffer); });
    if (constant) constants_.insert(use.writes.begin(), use.writes.end());
    use.writes.push_back(new_buffer(launch.kernel.scratch_bytes));
    const size_t place = constant ? prologue_++ : is_early ? prologue_ + early_++ : launches_.size();
    uses_.insert(uses_.begin() + place, std::move(use));
    launches_.insert(launches_.begin() + place, std::move(launch));
  }

  const Graph* graph_;
  std::map<Value, const Node*> writers_;
  std::vector<Address> buffers_;
  std::vector<int> owners_;  // For each buffer, the buffer that owns its memory. Only a view is not its own owner.
  std::vector<Launch> launches_;
  std::vector<BufferUse> uses_;
  Conversions conversions_;
  Conversions lasting_conversions_;
  std::set<int> constants_;
  std::set<int> absorbed_;  // A conversion has done the work of the launches that write these.
  int prologue_ = 0;
  int early_ = 0;  // This many launches come right after the prologue.
};

bool writes_what_is_used(const Launch& writer, const Launch& user) {
  const auto is_written = [&](const Address& used) {
    return overlap(writer.scratch, used) ||
           std::ranges::any_of(writer.outputs, [&](const Address& output) { return overlap(output, used); });
  };
  return is_written(user.scratch) || std::ranges::any_of(user.inputs, is_written) ||
         std::ranges::any_of(user.outputs, is_written);
}

}  // namespace

bool overlap(const Address& a, const Address& b) {
  return a.space == b.space && std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

int64_t Launch::operand_bytes() const {
  int64_t bytes = 0;
  for (const Address& input : inputs) bytes += input.bytes;
  for (const Address& output : outputs) bytes += output.bytes;
  return bytes;
}

std::vector<Task> Program::bind(absl::FunctionRef<void*(const Address&)> locate) const {
  std::vector<Task> tasks;
  for (const Launch& launch : launches) {
    Operands operands{.scratch = locate(launch.scratch)};
    for (const Address& input : launch.inputs) operands.inputs.push_back(locate(input));
    for (const Address& output : launch.outputs) operands.outputs.push_back(locate(output));
    tasks.push_back(launch.kernel.bind(operands));
  }
  return tasks;
}

Program compile(const Graph& graph, const Backend& backend, const KernelChoices& choices, StoreMap& store) {
  KernelChoices followed;
  Lowering lowering(graph, store);
  for (const Node& node : graph.nodes()) {
    const OpSignature signature = signature_of(graph, node);
    if (const auto* view = std::get_if<View>(&node.op)) {
      lowering.add_view(node, view->first * size_of(signature[View::kX].dtype));
      continue;
    }
    const auto choice = choices.find(key_of(signature));
    const std::optional<Kernel> kernel =
        make_kernel(signature, backend, choice == choices.end() ? "" : followed.insert(*choice).first->second);
    if (!kernel) throw NoKernel(signature);
    lowering.add(node, *kernel);
  }
  Program program = std::move(lowering).finish();
  program.choices = std::move(followed);
  return program;
}

void order_lanes(std::vector<Launch>& launches) {
  // By waiting lane and by other lane: the launches before this index are known to have ended.
  int ended[kLaneCount][kLaneCount] = {};
  for (int index = 0; index < std::ssize(launches); ++index) {
    Launch& launch = launches[index];
    launch.waits.clear();
    launch.signals = false;
    for (int other = 0; other < kLaneCount; ++other) {
      if (Lane{other} == launch.lane) continue;
      int& known = ended[static_cast<int>(launch.lane)][other];
      for (int earlier = index - 1; earlier >= known; --earlier) {
        Launch& rival = launches[earlier];
        if (rival.lane == Lane{other} && (writes_what_is_used(rival, launch) || writes_what_is_used(launch, rival))) {
          launch.waits.push_back(earlier);
          rival.signals = true;
          known = earlier + 1;
        }
      }
    }
  }
}

}  // namespace cnnbench
