#include "backend/program.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <stdexcept>
#include <utility>

#include <fmt/ranges.h>

#include "graph/memory_plan.h"

namespace cnnbench {
namespace {

std::optional<Kernel> make_kernel(const Region& region, const Backend& backend, std::string_view preferred = "") {
  std::vector<Candidate> candidates = backend.candidates(region);
  std::ranges::stable_partition(candidates, [&](const Candidate& c) { return c.name == preferred; });
  for (const Candidate& candidate : candidates) {
    if (std::optional<Kernel> kernel = candidate.make()) return kernel;
  }
  return std::nullopt;
}

// Turns nodes into launches over numbered buffers. A graph's values keep their ids; scratch space and operands in
// other layouts get the numbers after them.
class Lowering {
 public:
  Lowering(const Graph& graph, StoreMap& store) {
    for (Value value{0}; value.id < graph.value_count(); ++value.id) {
      const int buffer = new_buffer(graph.type(value).bytes());
      if (graph.is_constant(value)) constants_.insert(buffer);
      if (!graph.is_stored(value)) continue;
      store.add(graph.name(value), graph.type(value));
      buffers_[buffer].space = Address::Space::kStore;
      buffers_[buffer].offset = store.at(graph.name(value)).offset;
    }
  }

  // The layout pass is here: conversions go before and after the node's own launch.
  void add(const Node& node, const Kernel& kernel) {
    BufferUse use{.overwrites = overwrites_of(node.op)};
    for (const Value input : node.inputs) use.reads.push_back(input.id);
    for (const Value output : node.outputs) use.writes.push_back(output.id);

    // Neighbours share conversions, as a convolution's two gradients do for dy. To keep them for longer would keep
    // a second copy of the activations.
    const Conversions previous = std::exchange(conversions_, {});
    for (const auto& [index, layout] : kernel.input_layouts) {
      const std::pair key{use.reads[index], layout.id};
      const Conversions& known = layout.lasts ? lasting_conversions_ : previous;
      const bool shared = known.contains(key);
      use.reads[index] = shared ? known.at(key) : new_buffer(layout.bytes);
      (layout.lasts ? lasting_conversions_ : conversions_)[key] = use.reads[index];
      if (!shared) convert(node, layout, key.first, use.reads[index], Lane::kMain);
    }
    for (const auto& [index, layout] : kernel.output_layouts) use.writes[index] = new_buffer(layout.bytes);

    append({.layer = node.layer,
            .op_type = std::string(type_of(node.op)),
            .flops = flops_of(node.op),
            .kernel = kernel,
            .lane = kernel.lane},
           use);
    for (const auto& [index, layout] : kernel.output_layouts) {
      convert(node, layout, use.writes[index], node.outputs[index].id, kernel.lane);
    }
  }

  Program finish() && {
    std::vector<int64_t> sizes(buffers_.size());
    std::ranges::transform(buffers_, sizes.begin(), [](const Address& buffer) {
      return buffer.space == Address::Space::kWorkspace ? buffer.bytes : 0;
    });
    const MemoryPlan plan = plan_memory(sizes, lifetimes());
    for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i].offset += plan.offsets[i];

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
    return buffers_.size() - 1;
  }

  void convert(const Node& node, const Layout& layout, int from, int to, Lane lane) {
    append({.layer = node.layer, .op_type = "Reorder", .kernel = *layout.conversion, .lane = lane}, {{from}, {to}});
  }

  // The uses of the buffers, and reads that only keep some of them for longer.
  std::vector<BufferUse> lifetimes() const {
    // The main lane runs this many launches beside one of the side lane before it may need that one's memory.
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
    return uses;
  }

  // Scratch space is planned as one more output, which nothing reads.
  void append(Launch launch, BufferUse use) {
    const bool constant = std::ranges::all_of(use.reads, [&](int buffer) { return constants_.contains(buffer); });
    if (constant) constants_.insert(use.writes.begin(), use.writes.end());
    use.writes.push_back(new_buffer(launch.kernel.scratch_bytes));
    const size_t place = constant ? prologue_++ : launches_.size();
    uses_.insert(uses_.begin() + place, std::move(use));
    launches_.insert(launches_.begin() + place, std::move(launch));
  }

  std::vector<Address> buffers_;
  std::vector<Launch> launches_;
  std::vector<BufferUse> uses_;
  Conversions conversions_;
  Conversions lasting_conversions_;
  std::set<int> constants_;
  int prologue_ = 0;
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

std::string key_of(const Region& region) {
  return fmt::format("{}({}) {} -> {}{}", type_of(region.op), attributes_of(region.op), fmt::join(region.inputs, " "),
                     fmt::join(region.outputs, " "),
                     region.constants.empty() ? "" : fmt::format(" constants {}", region.constants));
}

std::string key_of(const Graph& graph, const Rewrite& change) {
  std::string key(change.name);
  for (const Node& node : change.before) key += "; " + key_of(region_of(graph, node));
  return key;
}

bool has_kernels_for(const Graph& graph, const Rewrite& change, const Backend& backend) {
  return std::ranges::all_of(
      change.after, [&](const Node& node) { return make_kernel(region_of(graph, node), backend).has_value(); });
}

Program compile(Graph graph, const Backend& backend, const KernelChoices& choices, StoreMap& store) {
  KernelChoices followed;
  const auto choice_for = [&](const std::string& key) -> std::string_view {
    const auto choice = choices.find(key);
    return choice == choices.end() ? std::string_view() : followed.insert(*choice).first->second;
  };
  rewrite(graph, [&](const Rewrite& change) {
    return choice_for(key_of(graph, change)) == kFused && has_kernels_for(graph, change, backend);
  });

  Lowering lowering(graph, store);
  for (const Node& node : graph.nodes()) {
    const Region region = region_of(graph, node);
    const std::string key = key_of(region);
    const std::optional<Kernel> kernel = make_kernel(region, backend, choice_for(key));
    if (!kernel) throw NoKernel(key);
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
