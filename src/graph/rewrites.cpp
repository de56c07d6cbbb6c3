#include "graph/rewrites.h"

#include <algorithm>
#include <optional>

namespace cnnbench {
namespace {

const Node* writer_of(const Graph& graph, Value value) {
  const auto node = std::ranges::find(graph.nodes(), value, [](const Node& n) { return n.outputs[0]; });
  return node == graph.nodes().end() ? nullptr : &*node;
}

// Nothing if the value is also stored, as it cannot be done away with then.
std::vector<const Node*> sole_readers_of(const Graph& graph, Value value) {
  std::vector<const Node*> readers;
  for (const Node& node : graph.nodes()) {
    if (!graph.is_stored(value)) readers.insert(readers.end(), std::ranges::count(node.inputs, value), &node);
  }
  return readers;
}

template <class O>
const O* op_of(const Node* node) {
  return node == nullptr ? nullptr : std::get_if<O>(&node->op);
}

Values joined(Values first, const Values& second, size_t from) {
  first.insert(first.end(), second.begin() + from, second.end());
  return first;
}

// A convolution sums its output as it writes it, so the batch norm after it needs one pass rather than two.
std::optional<Rewrite> take_statistics_early(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNorm>(&node);
  const Node* source = norm ? writer_of(graph, node.inputs[0]) : nullptr;
  const auto* convolution = op_of<Convolution>(source);
  if (!convolution || convolution->bias || convolution->activation != Activation::kNone) return std::nullopt;
  const Value x = node.inputs[0], mean = node.outputs[1], variance = node.outputs[2];
  return Rewrite{"Statistics",
                 {*source, node},
                 {{ChainedConvolution{convolution->shape}, source->inputs, {x, mean, variance}, source->layer},
                  {BatchNormInference{norm->epsilon, norm->activation, norm->residual},
                   joined({x, node.inputs[1], node.inputs[2], mean, variance}, node.inputs, 3),
                   {node.outputs[0]},
                   node.layer}},
                 true};
}

// The next convolution and its filter's gradient make that last pass as they load, so its result is never stored.
std::optional<Rewrite> normalise_on_load(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNormInference>(&node);
  if (!norm || norm->residual) return std::nullopt;
  const std::vector<const Node*> readers = sole_readers_of(graph, node.outputs[0]);
  if (readers.size() != 2 || !op_of<ChainedConvolution>(readers[0]) || !op_of<ConvolutionGradFilter>(readers[1]))
    return std::nullopt;
  const ConvolutionShape& shape = op_of<ChainedConvolution>(readers[0])->shape;
  const InputNorm input{norm->epsilon, norm->activation};
  const auto chained = [&](const Op& op, const Node& reader) {
    return Node{op, joined({node.inputs[0], reader.inputs[1]}, node.inputs, 1), reader.outputs, reader.layer};
  };
  return Rewrite{
      "Normalise on load",
      {node, *readers[0], *readers[1]},
      {chained(ChainedConvolution{shape, input}, *readers[0]), chained(ChainedGradFilter{shape, input}, *readers[1])},
      true};
}

// The ConvolutionGradInput that writes a value, if one node alone reads that.
const Node* convolution_behind(const Graph& graph, Value gradient) {
  const Node* source = writer_of(graph, gradient);
  return op_of<ConvolutionGradInput>(source) && sole_readers_of(graph, gradient).size() == 1 ? source : nullptr;
}

// The gradient of a convolution's input is summed for the batch norm before it as it is written.
std::optional<Rewrite> sum_gradients_early(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNormGrad>(&node);
  if (!norm) return std::nullopt;
  Values inputs = node.inputs;
  if (norm->summed && convolution_behind(graph, inputs.back())) std::swap(inputs.front(), inputs.back());
  const Node* source = convolution_behind(graph, inputs[0]);
  if (!source) return std::nullopt;
  const ChainedGradInput chained{
      op_of<ConvolutionGradInput>(source)->shape, {norm->epsilon, norm->activation}, norm->residual, norm->summed};
  return Rewrite{
      "Gradient sums", {*source, node}, {{chained, joined(source->inputs, inputs, 1), node.outputs, source->layer}}};
}

// The same for a bias and its activation.
std::optional<Rewrite> mask_gradients_early(const Graph& graph, const Node& node) {
  const auto* bias = op_of<BiasGrad>(&node);
  const Node* source =
      bias && bias->activation != Activation::kNone ? convolution_behind(graph, node.inputs[0]) : nullptr;
  if (!source) return std::nullopt;
  return Rewrite{"Gradient mask",
                 {*source, node},
                 {{MaskedGradInput{op_of<ConvolutionGradInput>(source)->shape, bias->activation},
                   joined(source->inputs, node.inputs, 1), node.outputs, source->layer}}};
}

void make(const Rewrite& change, std::vector<Node>& nodes) {
  const size_t dropped = change.before.size() - change.after.size();
  for (size_t i = 0; i < change.before.size(); ++i) {
    const auto place = std::ranges::find(nodes, change.before[i].outputs, &Node::outputs);
    if (i < dropped) {
      nodes.erase(place);
    } else {
      *place = change.after[i - dropped];
    }
  }
}

}  // namespace

void rewrite(Graph& graph, absl::FunctionRef<bool(const Rewrite&)> accept) {
  for (const auto rule : {take_statistics_early, normalise_on_load, sum_gradients_early, mask_gradients_early}) {
    for (int index = std::ssize(graph.nodes()) - 1; index >= 0; --index) {
      const std::optional<Rewrite> change = rule(graph, graph.nodes()[index]);
      if (change && accept(*change)) make(*change, graph.nodes());
    }
  }
}

}  // namespace cnnbench
