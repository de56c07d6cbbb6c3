#include "graph/rewrite_rules.h"

namespace cnnbench {
namespace {

// A BatchNormInference with a residual and ReLU has the operands of a ResidualNorm, and does the same work.
std::optional<ResidualNorm> as_residual_norm(const Node* node) {
  if (const auto* fused = op_of<ResidualNorm>(node)) return *fused;
  const auto* norm = op_of<BatchNormInference>(node);
  if (!norm || !norm->residual || norm->activation != Activation::kRelu) return std::nullopt;
  return ResidualNorm{norm->epsilon};
}

// Returns the op if it gives the gradient of a residual.
std::optional<ProjectionGrad::Inner> as_residual_gradient(const Node& node) {
  if (const auto* norm = op_of<BatchNormGrad>(&node); norm && norm->gives_dresidual()) return *norm;
  if (const auto* masked = op_of<MaskedNormGrad>(&node)) return *masked;
  if (const auto* fused = op_of<FusedGradInput>(&node); fused && fused->norm_gradient().gives_dresidual())
    return *fused;
  return std::nullopt;
}

const BatchNormGrad* plain_norm_gradient(const Node& node) {
  const auto* norm = op_of<BatchNormGrad>(&node);
  return norm && !norm->residual && !norm->bypassed && !norm->defers ? norm : nullptr;
}

}  // namespace

// The end of a residual block applies the shortcut's batch norm as it loads, so that norm's result is never stored.
std::optional<Rewrite> project_on_load(const Graph& graph, const Node& node) {
  const std::optional<ResidualNorm> norm = as_residual_norm(&node);
  const Node* source = norm && !norm->projects ? behind<BatchNormInference>(graph, node[norm->kResidual]) : nullptr;
  const auto* shortcut = op_of<BatchNormInference>(source);
  if (!norm || !shortcut || shortcut->residual || shortcut->activation != Activation::kNone ||
      shortcut->epsilon != norm->epsilon)
    return std::nullopt;
  const Values inputs = joined({node.inputs.begin(), node.inputs.end() - 1}, *source, shortcut->kX);
  return Rewrite{"Projection on load",
                 {*source, node},
                 {{ResidualNorm{norm->epsilon, true, norm->gives_mask}, inputs, node.outputs, node.layer}}};
}

// The next block's 1x1 convolution ends this block as it loads. It also stores the result, which has other readers.
std::optional<Rewrite> add_residual_on_load(const Graph& graph, const Node& node) {
  const std::optional<ResidualNorm> norm = as_residual_norm(&node);
  if (!norm || norm->gives_mask) return std::nullopt;
  for (const Node* reader : sole_readers_of(graph, node[norm->kY])) {
    const auto* next = op_of<FusedConvolution>(reader);
    // The convolution moves to an earlier place, where a computed filter would not be ready.
    if (!next || next->norm || !next->shape.is_pixelwise() || !graph.is_stored((*reader)[next->kFilter])) continue;
    Node fused{ResidualOnLoad{*norm, next->shape}, node.inputs, reader->outputs, reader->layer};
    fused.inputs.push_back((*reader)[next->kFilter]);
    fused.outputs.push_back(node[norm->kY]);
    return Rewrite{.name = "Residual on load", .before = {node, *reader}, .after = {fused}, .places = {0}};
  }
  return std::nullopt;
}

// The gradient of a block's ReLU needs only one bit of each result.
std::optional<Rewrite> keep_relu_mask(Graph& graph, const Node& node) {
  const auto* gradient = op_of<BatchNormGrad>(&node);
  const Node* source = gradient && gradient->gives_dresidual() ? writer_of(graph, node[gradient->kY]) : nullptr;
  std::optional<ResidualNorm> norm = as_residual_norm(source);
  if (!norm || norm->gives_mask || !can_be_masked(graph.type(node[gradient->kY]))) return std::nullopt;
  norm->gives_mask = true;
  const Types read = graph.types(source->inputs);
  const Value mask = graph.declare(norm->infer({read.begin(), read.end()})[norm->kMask.index]);
  Node masked{MaskedNormGrad{gradient->epsilon, gradient->summed}, node.inputs, node.outputs, node.layer};
  masked.inputs[MaskedNormGrad::kMask.index] = mask;
  return Rewrite{
      "ReLU mask", {*source, node}, {{*norm, source->inputs, {node[gradient->kY], mask}, source->layer}, masked}};
}

// The two batch norms of a projection block get the same gradient, so they can share their passes over it.
std::optional<Rewrite> join_projection_gradient(const Graph& graph, const Node& node) {
  const std::optional<ProjectionGrad::Inner> inner = as_residual_gradient(node);
  if (!inner) return std::nullopt;
  const Value dresidual = node[BatchNormGrad::kDresidual];
  const std::vector<const Node*> readers = sole_readers_of(graph, dresidual);
  const BatchNormGrad* shortcut = readers.size() == 1 ? plain_norm_gradient(*readers[0]) : nullptr;
  if (!shortcut || shortcut->activation != Activation::kNone) return std::nullopt;
  Node both{ProjectionGrad{shortcut->epsilon, *inner}, joined(node.inputs, *readers[0], shortcut->kX), node.outputs,
            node.layer};
  both.outputs.pop_back();
  both.outputs.insert(both.outputs.end(), readers[0]->outputs.begin(), readers[0]->outputs.end());
  return Rewrite{.name = "Projection gradient", .before = {node, *readers[0]}, .after = {both}, .places = {0}};
}

// A max pool applies the batch norm before it as it loads, and that norm's gradient does the pool's.
std::optional<Rewrite> normalise_in_pool(Graph& graph, const Node& node) {
  const BatchNormGrad* gradient = plain_norm_gradient(node);
  const Node* unpool = gradient ? behind<MaxPoolGrad>(graph, node[gradient->kDy]) : nullptr;
  if (!unpool || !is_clamp(gradient->activation)) return std::nullopt;
  const Value winners = (*unpool)[MaxPoolGrad::kWinners];
  const auto pool = std::ranges::find(graph.nodes(), winners, [](const Node& n) { return n.outputs.back(); });
  const Node* norm = pool == graph.nodes().end() ? nullptr : behind<BatchNormInference>(graph, (*pool)[MaxPool::kX]);
  if (!norm || op_of<BatchNormInference>(norm)->residual) return std::nullopt;
  const InputNorm input{gradient->epsilon, gradient->activation};
  const Window& window = op_of<MaxPoolGrad>(unpool)->window;
  const Value y = (*pool)[MaxPool::kY], x_of_winners = graph.declare(graph.type(y));
  return Rewrite{.name = "Normalise in pool",
                 .before = {*norm, *pool, *unpool, node},
                 .after = {{NormMaxPool{input, window}, norm->inputs, {y, winners, x_of_winners}, pool->layer},
                           {NormMaxPoolGrad{input, window},
                            joined({(*unpool)[MaxPoolGrad::kDy], winners, x_of_winners}, node, gradient->kX),
                            node.outputs, node.layer}},
                 .places = {1, 3}};
}

// A layer norm's gradient adds the gradient of the path around its block as it writes.
std::optional<Rewrite> add_bypass_early(const Graph& graph, const Node& node) {
  const auto* add = op_of<Add>(&node);
  if (!add || add->activation != Activation::kNone) return std::nullopt;
  const Node* first = behind<LayerNormGrad>(graph, node[add->kA]);
  const Node* source = first ? first : behind<LayerNormGrad>(graph, node[add->kB]);
  // The fused op runs where the sum did, so nothing before that may need its other outputs.
  const auto reads_source = [&](const Node& other) {
    return std::ranges::find_first_of(other.inputs, source->outputs) != other.inputs.end();
  };
  if (!source || std::any_of(source, &node, reads_source)) return std::nullopt;
  Node fused{BypassedLayerNormGrad{op_of<LayerNormGrad>(source)->epsilon}, source->inputs, source->outputs,
             source->layer};
  fused.inputs.push_back(node[first ? add->kB : add->kA]);
  fused.outputs[LayerNormGrad::kDx.index] = node[add->kY];
  return Rewrite{"Bypass", {*source, node}, {fused}};
}

}  // namespace cnnbench
