#include "graph/rewrites.h"

#include <algorithm>
#include <optional>

namespace cnnbench {
namespace {

const Node* writer_of(const Graph& graph, Value value) {
  const auto node = std::ranges::find(graph.nodes(), value, [](const Node& n) { return n.outputs[0]; });
  return node == graph.nodes().end() ? nullptr : &*node;
}

// Returns no readers if the value is also stored, as no rewrite may then remove it.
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

// Returns `first`, and then the node's inputs from `from` on.
Values joined(Values first, const Node& node, In from) {
  first.insert(first.end(), node.inputs.begin() + from.index, node.inputs.end());
  return first;
}

// A convolution sums its output as it writes it, so the batch norm after it needs one pass rather than two.
std::optional<Rewrite> take_statistics_early(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNorm>(&node);
  const Node* source = norm ? writer_of(graph, node[norm->kX]) : nullptr;
  const auto* convolution = op_of<Convolution>(source);
  if (!convolution || convolution->bias || convolution->activation != Activation::kNone) return std::nullopt;
  const Value x = node[norm->kX], mean = node[norm->kMean], variance = node[norm->kVariance];
  return Rewrite{"Statistics",
                 {*source, node},
                 {{FusedConvolution{convolution->shape}, source->inputs, {x, mean, variance}, source->layer},
                  {BatchNormInference{norm->epsilon, norm->activation, norm->residual},
                   joined({x, node[norm->kGamma], node[norm->kBeta], mean, variance}, node, norm->kResidual),
                   {node[norm->kY]},
                   node.layer}},
                 true};
}

// The next convolution and its filter gradient do that last pass as they load, so its result is never stored. A frozen
// filter has no gradient. If several convolutions read the result, each would repeat the work.
std::optional<Rewrite> normalise_on_load(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNormInference>(&node);
  if (!norm || norm->residual) return std::nullopt;
  const InputNorm input{norm->epsilon, norm->activation};
  Rewrite change{"Normalise on load", {node}, {}, true};
  for (const Node* reader : sole_readers_of(graph, node[norm->kY])) {
    const auto add = [&](const Op& op, In other) {
      change.before.push_back(*reader);
      change.after.push_back(
          {op, joined({node[norm->kX], (*reader)[other]}, node, norm->kGamma), reader->outputs, reader->layer});
    };
    if (const auto* forward = op_of<FusedConvolution>(reader); forward && !forward->norm && change.after.empty()) {
      add(FusedConvolution{forward->shape, input}, forward->kFilter);
    } else if (const auto* gradient = op_of<ConvolutionGradFilter>(reader); gradient && !change.after.empty()) {
      add(FusedGradFilter{gradient->shape, input}, gradient->kDy);
    } else {
      return std::nullopt;
    }
  }
  return change.after.empty() ? std::nullopt : std::optional(change);
}

// Returns the ConvolutionGradInput that writes a value, if the value has only one reader.
const Node* convolution_behind(const Graph& graph, Value gradient) {
  const Node* source = writer_of(graph, gradient);
  return op_of<ConvolutionGradInput>(source) && sole_readers_of(graph, gradient).size() == 1 ? source : nullptr;
}

// The gradient of a convolution's input is summed for the batch norm before it as it is written.
std::optional<Rewrite> sum_gradients_early(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNormGrad>(&node);
  if (!norm) return std::nullopt;
  Node gradient = node;  // Either addend may be the one that a convolution writes.
  if (norm->summed && convolution_behind(graph, node[norm->kAddend]))
    std::swap(gradient.inputs[norm->kDy.index], gradient.inputs[norm->kAddend.index]);
  const Node* source = convolution_behind(graph, gradient[norm->kDy]);
  if (!source) return std::nullopt;
  const FusedGradInput fused{
      op_of<ConvolutionGradInput>(source)->shape, {norm->epsilon, norm->activation}, norm->residual, norm->summed};
  return Rewrite{"Gradient sums",
                 {*source, node},
                 {{fused, joined(source->inputs, gradient, norm->kX), node.outputs, source->layer}}};
}

// Does the same for a bias and its activation.
std::optional<Rewrite> mask_gradients_early(const Graph& graph, const Node& node) {
  const auto* bias = op_of<BiasGrad>(&node);
  const Node* source =
      bias && bias->activation != Activation::kNone ? convolution_behind(graph, node[bias->kDy]) : nullptr;
  if (!source) return std::nullopt;
  return Rewrite{"Gradient mask",
                 {*source, node},
                 {{MaskedGradInput{op_of<ConvolutionGradInput>(source)->shape, bias->activation},
                   joined(source->inputs, node, bias->kY), node.outputs, source->layer}}};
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
