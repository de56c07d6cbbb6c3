#include "graph/recomputation.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace cnnbench {
namespace {

// The nodes that write a tensor of the work space, and that read it last in the forward pass and in all.
struct Lifetime {
  Value value;
  int64_t bytes;
  size_t written;
  size_t last_forward = written;
  size_t last = written;
};

std::vector<Lifetime> lifetimes_in(const Graph& graph, size_t forward_nodes) {
  std::vector<Lifetime> lifetimes;
  std::map<Value, size_t> places;
  for (size_t i = 0; i < graph.nodes().size(); ++i) {
    for (const Value input : graph.nodes()[i].inputs) {
      if (!places.contains(input)) continue;
      Lifetime& lifetime = lifetimes[places[input]];
      lifetime.last = i;
      if (i < forward_nodes) lifetime.last_forward = i;
    }
    for (const Value output : graph.nodes()[i].outputs) {
      if (graph.is_stored(output) || graph.is_constant(output)) continue;
      places[output] = lifetimes.size();
      lifetimes.push_back({output, graph.type(output).bytes(), i});
    }
  }
  return lifetimes;
}

int64_t peak_bytes_of(const Graph& graph) {
  std::vector<int64_t> alive(graph.nodes().size() + 1);
  for (const Lifetime& one : lifetimes_in(graph, 0)) alive[one.written] += one.bytes, alive[one.last + 1] -= one.bytes;
  std::partial_sum(alive.begin(), alive.end(), alive.begin());
  return std::ranges::max(alive);
}

class ForwardPass {
 public:
  ForwardPass(const Graph& graph, size_t length)
      : graph_(graph),
        length_(length),
        lifetimes_(lifetimes_in(graph, length)),
        saved_before_(length + 1),
        crossing_(length + 1) {
    std::erase_if(lifetimes_, [&](const Lifetime& one) { return one.written >= length; });
    for (const Lifetime& one : lifetimes_) {
      if (one.last >= length) saved_before_[one.written + 1] += one.bytes;
      crossing_[one.written + 1] += one.bytes;
      crossing_[one.last_forward + 1] -= one.bytes;
    }
    for (auto* sums : {&saved_before_, &crossing_}) std::partial_sum(sums->begin(), sums->end(), sums->begin());
  }

  int64_t saved_bytes() const { return saved_before_.back(); }

  // Returns the graph in which a segment and the cuts before it take about `budget` bytes.
  Graph within(int64_t budget) const {
    Graph result = graph_;
    result.nodes().erase(result.nodes().begin() + length_, result.nodes().end());
    std::map<Value, size_t> writers = dropped_between(cuts_for(budget));
    std::map<Value, Value> copies;
    const auto available = [&](auto self, Node node) -> Node {
      for (Value& input : node.inputs) {
        if (!writers.contains(input)) continue;
        if (!copies.contains(input)) {
          const Node writer = self(self, graph_.nodes()[writers[input]]);
          const Values outputs = result.add(writer.layer, writer.op, writer.inputs);
          for (size_t i = 0; i < outputs.size(); ++i) copies[writer.outputs[i]] = outputs[i];
        }
        input = copies[input];
      }
      return node;
    };
    for (size_t i = length_; i < graph_.nodes().size(); ++i) {
      Node node = available(available, graph_.nodes()[i]);
      result.nodes().push_back(std::move(node));
    }
    return result;
  }

 private:
  // Each cut is the narrowest place in the second half of the longest segment that fits.
  std::vector<size_t> cuts_for(int64_t budget) const {
    std::vector<size_t> cuts;
    for (size_t begin = 0;; begin = cuts.back()) {
      const auto too_far = std::ranges::upper_bound(saved_before_, saved_before_[begin] + budget);
      if (too_far == saved_before_.end() || begin == length_) return cuts;
      const size_t end = std::max<size_t>(too_far - saved_before_.begin(), begin + 2) - 1;
      size_t cut = end;
      for (size_t place = end; place > (begin + end) / 2; --place)
        cut = crossing_[place] < crossing_[cut] ? place : cut;
      cuts.push_back(cut);
      budget -= crossing_[cut];
    }
  }

  // Maps each tensor that will be computed again to its node. The last segment is needed first, so it keeps all of its
  // tensors. Statistics are too small to be worth dropping, and a node that updates the store must run only once.
  std::map<Value, size_t> dropped_between(const std::vector<size_t>& cuts) const {
    std::map<Value, size_t> writers;
    for (const Lifetime& one : lifetimes_) {
      const auto next_cut = std::ranges::upper_bound(cuts, one.written);
      const auto is_stored = [&](Value output) { return graph_.is_stored(output); };
      if (next_cut != cuts.end() && one.last_forward < *next_cut && graph_.type(one.value).shape.size() > 1 &&
          std::ranges::none_of(graph_.nodes()[one.written].outputs, is_stored))
        writers[one.value] = one.written;
    }
    return writers;
  }

  const Graph& graph_;
  size_t length_;
  std::vector<Lifetime> lifetimes_;
  // These are in bytes, for a cut before each node.
  std::vector<int64_t> saved_before_;  // What the earlier nodes leave for the backward pass.
  std::vector<int64_t> crossing_;      // What the later nodes of the forward pass read from the earlier ones.
};

}  // namespace

void recompute_activations(Graph& graph, size_t forward_nodes) {
  // A smaller budget repeats more work, so it must save a real share of the memory.
  constexpr int kBudgets = 24;
  constexpr double kShrinking = 0.88, kWorthwhile = 0.97;
  const Graph original = graph;
  const ForwardPass forward(original, forward_nodes);
  int64_t least = peak_bytes_of(graph), budget = forward.saved_bytes();
  for (int i = 0; i < kBudgets; ++i) {
    Graph candidate = forward.within(budget *= kShrinking);
    if (const int64_t peak = peak_bytes_of(candidate); peak < kWorthwhile * least)
      least = peak, graph = std::move(candidate);
  }
}

}  // namespace cnnbench
