#include "graph/passes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

namespace cnnbench {
namespace {

// Returns null if the op cannot end in this activation. A batch norm's gradient computes the input of any activation
// again, but other ops keep only their output, which is enough only for a clamp.
Activation* slot_for(Activation activation, Op& op, bool needs_gradients) {
  const bool clamps = is_clamp(activation);
  if (auto* convolution = std::get_if<Convolution>(&op); convolution && (clamps || !needs_gradients))
    return &convolution->activation;
  if (auto* norm = std::get_if<BatchNorm>(&op); norm && (clamps || !norm->residual)) return &norm->activation;
  if (auto* norm = std::get_if<BatchNormInference>(&op); norm && (clamps || !(norm->residual || needs_gradients)))
    return &norm->activation;
  if (auto* add = std::get_if<Add>(&op); add && clamps) return &add->activation;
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
std::optional<Node> merge(const Node& producer, const Node& consumer, size_t link, bool needs_gradients) {
  Node merged = producer;
  merged.outputs[0] = consumer.outputs[0];
  auto* convolution = std::get_if<Convolution>(&merged.op);
  auto* norm = std::get_if<BatchNorm>(&merged.op);

  if (const auto* activate = std::get_if<Activate>(&consumer.op)) {
    Activation* slot = slot_for(activate->activation, merged.op, needs_gradients);
    if (slot == nullptr || *slot != Activation::kNone) return std::nullopt;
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
  if (auto* first = std::get_if<BatchNormGrad>(&merged.op);
      first && !first->residual && !first->bypassed && is_plain_add(consumer.op)) {
    first->bypassed = true;
    merged.inputs.push_back(consumer.inputs[1 - link]);
    return merged;
  }
  const auto* grad = std::get_if<BatchNormGrad>(&consumer.op);
  if (const auto* slice = std::get_if<Slice>(&producer.op);
      slice && slice->first == 0 && grad && grad->bypassed && link == grad->kBypass.index) {
    merged = consumer;
    merged.inputs[link] = producer[Slice::kX];
    return merged;
  }
  if (grad && grad->residual && !grad->summed && link == 0 && is_plain_add(producer.op)) {
    merged = consumer;
    std::get<BatchNormGrad>(merged.op).summed = true;
    merged.inputs[link] = producer[Add::kA];
    merged.inputs.push_back(producer[Add::kB]);
    return merged;
  }
  return std::nullopt;
}

// Some exporters write a batch norm as a product and a sum. A constant factor can go into a constant filter.
void fold_scales(Graph& graph) {
  const std::vector<int> readers = count_readers(graph);
  std::vector<Node>& nodes = graph.nodes();
  for (Node& node : std::exchange(nodes, {})) {
    const bool scales = std::holds_alternative<ScaleChannels>(node.op) && graph.is_constant(node.inputs[1]);
    const Value x = node.inputs[0];
    const auto source = scales ? std::ranges::find(nodes, x, [](const Node& n) { return n.outputs[0]; }) : nodes.end();
    const auto* op = source == nodes.end() ? nullptr : std::get_if<Convolution>(&source->op);
    if (op && !op->bias && op->activation == Activation::kNone && readers[x.id] == 1 && !graph.is_stored(x)) {
      const Value filter = (*source)[op->kFilter], scale = node[ScaleChannels::kScale];
      if (graph.is_constant(filter) && graph.type(scale) == TensorType{graph.type(filter).dtype, {op->shape.outputs}}) {
        node = {*op, {(*source)[op->kX]}, node.outputs, source->layer};
        nodes.erase(source);
        node.inputs.push_back(graph.apply(node.layer, ScaleChannels{}, {filter, scale}));
      }
    }
    nodes.push_back(std::move(node));
  }
}

// Returns the BatchNormInference that ends a BatchNorm, once its statistics are known.
Node with_given_statistics(const Node& node) {
  const auto& norm = std::get<BatchNorm>(node.op);
  Values inputs{node[norm.kX], node[norm.kGamma], node[norm.kBeta], node[norm.kMean], node[norm.kVariance]};
  if (norm.residual) inputs.push_back(node[norm.kResidual]);
  return {BatchNormInference{norm.epsilon, norm.activation, norm.residual}, inputs, {node[norm.kY]}, node.layer};
}

}  // namespace

void fuse(Graph& graph, const Values& sources) {
  fold_scales(graph);
  const std::set<Value> varying = dependents_of(graph, sources);
  const std::vector<int> readers = count_readers(graph);
  std::vector<Node> done;
  // A merged node runs where its consumer did, so nothing before that may need the producer's other outputs.
  const auto can_move = [&](std::vector<Node>::iterator producer) {
    return std::none_of(producer, done.end(), [&](const Node& later) {
      return std::ranges::find_first_of(later.inputs, producer->outputs) != later.inputs.end();
    });
  };
  const auto absorb_a_producer = [&](Node& node) {
    for (size_t link = 0; link < node.inputs.size(); ++link) {
      const Value between = node.inputs[link];
      if (readers[between.id] != 1 || graph.is_stored(between)) continue;
      const auto producer = std::ranges::find(done, between, [](const Node& n) { return n.outputs[0]; });
      if (producer == done.end()) continue;
      std::optional<Node> merged = merge(*producer, node, link, varying.contains(between));
      if (merged && can_move(producer)) {
        done.erase(producer);
        node = std::move(*merged);
        return true;
      }
    }
    return false;
  };
  for (Node& node : graph.nodes()) {
    while (absorb_a_producer(node)) continue;
    done.push_back(std::move(node));
  }
  graph.nodes() = std::move(done);
}

void share_statistics(Graph& graph) {
  std::map<Value, Values> parts_of;
  std::map<Value, Values> moments_of;
  std::vector<Node>& nodes = graph.nodes();
  for (Node& node : std::exchange(nodes, {})) {
    const auto* concat = std::get_if<Concat>(&node.op);
    if (concat && concat->zeros_before + concat->zeros_after == 0) parts_of[node[Concat::kY]] = node.inputs;
    const auto* norm = std::get_if<BatchNorm>(&node.op);
    if (norm == nullptr || !parts_of.contains(node[norm->kX])) {
      if (norm) moments_of[node[norm->kX]] = {node[norm->kMean], node[norm->kVariance]};
      nodes.push_back(std::move(node));
      continue;
    }
    Values means, variances;
    for (const Value part : parts_of[node[norm->kX]]) {
      if (!moments_of.contains(part)) moments_of[part] = graph.add(node.layer, Moments{}, {part});
      means.push_back(moments_of[part][Moments::kMean.index]);
      variances.push_back(moments_of[part][Moments::kVariance.index]);
    }
    const Value x = node[norm->kX], mean = node[norm->kMean], variance = node[norm->kVariance];
    moments_of[x] = {mean, variance};
    nodes.push_back({Concat{}, means, {mean}, node.layer});
    nodes.push_back({Concat{}, variances, {variance}, node.layer});
    nodes.push_back(with_given_statistics(node));
  }
}

void split_batch_norms(Graph& graph) {
  std::vector<Node>& nodes = graph.nodes();
  for (Node& node : std::exchange(nodes, {})) {
    const auto* norm = std::get_if<BatchNorm>(&node.op);
    if (norm) nodes.push_back({Moments{}, {node[norm->kX]}, {node[norm->kMean], node[norm->kVariance]}, node.layer});
    nodes.push_back(norm ? with_given_statistics(node) : std::move(node));
  }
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
