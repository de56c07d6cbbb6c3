#include <map>

#include "graph/passes.h"

namespace cnnbench {
namespace {

template <class... O>
bool holds(const Node* node) {
  return node != nullptr && (std::holds_alternative<O>(node->op) || ...);
}

// Knows who writes and reads each value. A fused node takes the place of the last of its parts, and the others stay
// until they are removed as dead.
class QuantizedFusion {
 public:
  explicit QuantizedFusion(Graph& graph) : graph_(&graph) {
    for (Node& node : graph.nodes()) {
      writers_[node.outputs[0]] = &node;
      for (const Value input : node.inputs) readers_[input].push_back(&node);
      if (holds<QuantizedConvolution>(&node)) waiting_.insert(&node);
    }
  }

  void run() {
    for (Node& node : graph_->nodes()) {
      if (waiting_.erase(&node) > 0) fuse_convolution(node);
      if (holds<ScaleChannels>(&node)) fuse_gate(node);
    }
  }

 private:
  void fuse_convolution(Node& first) {
    Node fused = first;
    auto& op = std::get<QuantizedConvolution>(fused.op);
    Node* last = &first;
    const auto absorb = [&](Node* part, In own_inputs) {
      fused.inputs.insert(fused.inputs.end(), part->inputs.begin() + own_inputs.index, part->inputs.end());
      last = part;
    };

    if (Node* bias = next<BiasAdd>(last); bias && !op.bias && (*bias)[BiasAdd::kX] == last->outputs[0]) {
      op.bias = true;
      absorb(bias, BiasAdd::kBias);
    }
    Node* rounding = next<Quantize>(last);
    if (Node* back = next<Dequantize>(rounding);
        back && has_same_levels(*rounding, *back) && (sum_after(back) || next<Activate>(back))) {
      op.rounds_sum = true;
      absorb(back, Dequantize::kLevels.scales);
    }
    if (Node* sum = sum_after(last)) {
      const Value residual = other_input(*sum, last->outputs[0]);
      const bool is_bytes = holds<Dequantize>(writers_[residual]);
      op.residual = is_bytes ? op.kBytes : op.kFloats;
      const Values inputs = is_bytes ? writers_[residual]->inputs : Values{residual};
      fused.inputs.insert(fused.inputs.end(), inputs.begin(), inputs.end());
      last = sum;
    }
    if (Node* activate = next<Activate>(last)) {
      op.activation = std::get<Activate>(activate->op).activation;
      last = activate;
    }
    if (Node* quantize = next<Quantize>(last)) {
      op.quantizes = true;
      absorb(quantize, Quantize::kLevels.scales);
    }
    fused.outputs = last->outputs;
    *last = std::move(fused);
  }

  void fuse_gate(const Node& gate) {
    Node* quantize = next<Quantize>(&gate);
    if (quantize == nullptr) return;
    quantize->inputs[Quantize::kX.index] = gate[ScaleChannels::kX];
    quantize->inputs.push_back(gate[ScaleChannels::kScale]);
  }

  static Value other_input(const Node& sum, Value own) { return sum[sum[Add::kA] == own ? Add::kB : Add::kA]; }
  static bool has_same_levels(const Node& a, const Node& b) {
    return std::ranges::equal(std::span(a.inputs).subspan(1), std::span(b.inputs).subspan(1));
  }

  // Returns the only reader of a node's result, if its op is an O.
  template <class O>
  Node* next(const Node* node) {
    if (node == nullptr || graph_->is_stored(node->outputs[0])) return nullptr;
    const std::vector<Node*>& readers = readers_[node->outputs[0]];
    return readers.size() == 1 && holds<O>(readers[0]) ? readers[0] : nullptr;
  }

  // A sum of two convolutions is left to the later one, so that the earlier one can write bytes.
  Node* sum_after(const Node* node) {
    Node* sum = next<Add>(node);
    if (sum == nullptr || std::get<Add>(sum->op).activation != Activation::kNone) return nullptr;
    const Node* other = writers_[other_input(*sum, node->outputs[0])];
    while (holds<Dequantize, Quantize, BiasAdd>(other)) other = writers_[other->inputs[0]];
    return waiting_.contains(other) ? nullptr : sum;
  }

  Graph* graph_;
  std::map<Value, Node*> writers_;
  std::map<Value, std::vector<Node*>> readers_;
  std::set<const Node*> waiting_;  // The convolutions whose turn has not come yet.
};

}  // namespace

void fuse_quantized(Graph& graph) {
  QuantizedFusion(graph).run();
  remove_dead_nodes(graph);
}

}  // namespace cnnbench
