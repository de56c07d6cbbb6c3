#include "graph/passes.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

namespace cnnbench {
namespace {

// Returns null if the op cannot end in an activation.
Activation* activation_of(Op& op) {
  if (auto* convolution = std::get_if<Convolution>(&op)) return &convolution->activation;
  if (auto* norm = std::get_if<BatchNorm>(&op)) return &norm->activation;
  if (auto* norm = std::get_if<BatchNormInference>(&op)) return &norm->activation;
  if (auto* add = std::get_if<Add>(&op)) return &add->activation;
  return nullptr;
}

bool is_plain_add(const Op& op) {
  const auto* add = std::get_if<Add>(&op);
  return add != nullptr && add->activation == Activation::kNone;
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.value_count());
  for (const Node& node : graph.nodes()) {
    for (const Value input : node.inputs) ++readers[input.id];
  }
  return readers;
}

// Returns one node that does the work of `producer` and then of `consumer`, or nullopt if there is no such op. The
// consumer's input number `link` is the producer's first output.
std::optional<Node> merge(const Node& producer, const Node& consumer, size_t link) {
  Node merged = producer;
  merged.outputs[0] = consumer.outputs[0];
  auto* convolution = std::get_if<Convolution>(&merged.op);
  auto* norm = std::get_if<BatchNorm>(&merged.op);

  if (const auto* activate = std::get_if<Activate>(&consumer.op)) {
    Activation* slot = activation_of(merged.op);
    if (slot == nullptr || *slot != Activation::kNone || !as_clamp(activate->activation)) return std::nullopt;
    *slot = activate->activation;
    return merged;
  }
  if (std::holds_alternative<BiasAdd>(consumer.op) && link == 0 && convolution && !convolution->bias &&
      convolution->activation == Activation::kNone) {
    convolution->bias = true;
    merged.inputs.push_back(consumer[BiasAdd::kBias]);
    return merged;
  }
  if (is_plain_add(consumer.op) && norm && !norm->residual && norm->activation == Activation::kNone) {
    norm->residual = true;
    merged.inputs.push_back(consumer.inputs[1 - link]);
    return merged;
  }
  if (const auto* grad = std::get_if<BatchNormGrad>(&consumer.op);
      grad && grad->residual && !grad->summed && link == 0 && is_plain_add(producer.op)) {
    merged = consumer;
    std::get<BatchNormGrad>(merged.op).summed = true;
    merged.inputs[link] = producer[Add::kA];
    merged.inputs.push_back(producer[Add::kB]);
    return merged;
  }
  return std::nullopt;
}

}  // namespace

void fuse(Graph& graph) {
  const std::vector<int> readers = count_readers(graph);
  std::vector<Node> done;
  // A merged node runs where its consumer did, so nothing before that may need the producer's other outputs.
  const auto can_move = [&](std::vector<Node>::iterator producer) {
    return std::none_of(producer, done.end(), [&](const Node& later) {
      return std::ranges::find_first_of(later.inputs, producer->outputs) != later.inputs.end();
    });
  };
  for (Node& node : graph.nodes()) {
    for (size_t link = 0; link < node.inputs.size(); ++link) {
      const Value between = node.inputs[link];
      if (readers[between.id] != 1 || graph.is_stored(between)) continue;
      const auto producer = std::ranges::find(done, between, [](const Node& n) { return n.outputs[0]; });
      if (producer == done.end()) continue;
      if (std::optional<Node> merged = merge(*producer, node, link); merged && can_move(producer)) {
        done.erase(producer);
        node = std::move(*merged);
        break;
      }
    }
    done.push_back(std::move(node));
  }
  graph.nodes() = std::move(done);
}

void fold_batch_norms(Graph& graph) {
  const std::vector<int> readers = count_readers(graph);
  std::vector<Node>& nodes = graph.nodes();
  for (Node& node : std::exchange(nodes, {})) {
    const auto* norm = std::get_if<BatchNormInference>(&node.op);
    const Value x = node.inputs[0];
    const bool follows = norm && !norm->residual && !nodes.empty() && nodes.back().outputs[0] == x &&
                         readers[x.id] == 1 && !graph.is_stored(x);
    const auto* convolution = follows ? std::get_if<Convolution>(&nodes.back().op) : nullptr;
    if (convolution != nullptr && convolution->activation == Activation::kNone) {
      const Convolution folded{convolution->shape, true, norm->activation};
      const Node plain = nodes.back();
      Values inputs{plain[Convolution::kFilter], node[norm->kGamma], node[norm->kBeta], node[norm->kMean],
                    node[norm->kVariance]};
      if (convolution->bias) inputs.push_back(plain[Convolution::kBias]);
      nodes.pop_back();
      node.inputs = graph.add(node.layer, FoldBatchNorm{norm->epsilon}, inputs);
      node.inputs.insert(node.inputs.begin(), plain[Convolution::kX]);
      node.op = folded;
    }
    nodes.push_back(std::move(node));
  }
}

void remove_dead_nodes(Graph& graph) {
  std::set<Value> needed;
  std::vector<Node> kept;
  for (Node& node : graph.nodes() | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, [&](Value v) { return graph.is_stored(v) || needed.contains(v); })) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes() = std::move(kept);
}

}  // namespace cnnbench
