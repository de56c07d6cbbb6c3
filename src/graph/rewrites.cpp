#include "graph/rewrites.h"

#include <functional>

#include "graph/rewrite_rules.h"

namespace cnnbench {
namespace {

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

// Does the same where the statistics are an op of their own.
std::optional<Rewrite> take_moments_early(const Graph& graph, const Node& node) {
  const Node* source = op_of<Moments>(&node) ? writer_of(graph, node[Moments::kX]) : nullptr;
  const auto* convolution = op_of<Convolution>(source);
  if (!convolution || convolution->bias || convolution->activation != Activation::kNone) return std::nullopt;
  const Values outputs{node[Moments::kX], node[Moments::kMean], node[Moments::kVariance]};
  return Rewrite{"Statistics",
                 {*source, node},
                 {{FusedConvolution{convolution->shape}, source->inputs, outputs, source->layer}},
                 true,
                 {0}};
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

// The three readers in a squeeze-and-excite do the same.
std::optional<Rewrite> excite_on_load(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNormInference>(&node);
  if (!norm || norm->residual) return std::nullopt;
  const std::vector<const Node*> readers = sole_readers_of(graph, node[norm->kY]);
  if (readers.size() != 3) return std::nullopt;
  const Node &squeeze = *readers[0], &excite = *readers[1], &gradient = *readers[2];
  const auto* pool = op_of<AveragePool>(&squeeze);
  if (!pool || !pool->window.is_global() || !op_of<ScaleChannels>(&excite) || !op_of<ScaleGrad>(&gradient) ||
      graph.type(excite[ScaleChannels::kScale]) != graph.type(squeeze[pool->kY]))
    return std::nullopt;
  const InputNorm input{norm->epsilon, norm->activation};
  const Value x = node[norm->kX];
  const auto fused = [&](const Op& op, const Node& reader, const Values& first) {
    return Node{op, joined(first, node, norm->kGamma), reader.outputs, reader.layer};
  };
  return Rewrite{
      "Excite on load",
      {node, squeeze, excite, gradient},
      {fused(FusedSqueeze{input}, squeeze, {x}), fused(FusedExcite{input}, excite, {x, excite[ScaleChannels::kScale]}),
       fused(FusedGateGrad{input}, gradient, {x, gradient[ScaleGrad::kDy]})},
      true};
}

constexpr auto convolution_behind = behind<ConvolutionGradInput>;

// The batch norm before a squeeze-and-excite adds up the gradients of its two paths as it loads them.
std::optional<Rewrite> join_excited_gradients(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNormGrad>(&node);
  const Node* sum = norm && !norm->residual && !norm->bypassed ? behind<Add>(graph, node[norm->kDy]) : nullptr;
  if (!sum) return std::nullopt;
  const Node* excite = behind<ScaleChannels>(graph, (*sum)[Add::kA]);
  const Node* squeeze = behind<AveragePoolGrad>(graph, (*sum)[Add::kB]);
  if (!excite || !squeeze || !op_of<AveragePoolGrad>(squeeze)->window.is_global()) return std::nullopt;
  const Value scale = (*excite)[ScaleChannels::kScale], dmean = (*squeeze)[AveragePoolGrad::kDy];
  if (graph.type(scale) != graph.type(dmean)) return std::nullopt;
  const Node fused{FusedExciteGrad{{norm->epsilon, norm->activation}},
                   joined({(*excite)[ScaleChannels::kX], scale, dmean}, node, norm->kX), node.outputs, node.layer};
  // In 16 bits, the unfused sum rounds away much of each pixel's tiny share of dmean. The norm's sums show that loss.
  const Values sums{node[norm->kDgamma], node[norm->kDbeta]};
  return Rewrite{.name = "Excite gradient",
                 .before = {*excite, *squeeze, *sum, node},
                 .after = {fused},
                 .uncompared = size_of(graph.type(scale).dtype) == 2 ? sums : Values()};
}

// The gradient of a convolution's input is summed for the batch norm before it as it is written. Either addend may be
// one that a convolution writes.
template <bool kFromAddend>
std::optional<Rewrite> sum_gradients_early(const Graph& graph, const Node& node) {
  const auto* norm = op_of<BatchNormGrad>(&node);
  if (!norm || (kFromAddend && !norm->summed)) return std::nullopt;
  Node gradient = node;
  if (kFromAddend) std::swap(gradient.inputs[norm->kDy.index], gradient.inputs[norm->kAddend.index]);
  const Node* source = convolution_behind(graph, gradient[norm->kDy]);
  if (!source) return std::nullopt;
  const FusedGradInput fused{op_of<ConvolutionGradInput>(source)->shape,
                             {norm->epsilon, norm->activation},
                             norm->residual,
                             norm->summed,
                             norm->bypassed};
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

// Does the same for an activation that is an op of its own, such as GELU.
std::optional<Rewrite> mask_curved_gradients_early(const Graph& graph, const Node& node) {
  const auto* bias = op_of<BiasGrad>(&node);
  const Node* mask = bias && bias->activation == Activation::kNone ? writer_of(graph, node[bias->kDy]) : nullptr;
  const auto* activate = op_of<ActivateGrad>(mask);
  const Node* source = activate && mask + 1 == &node ? convolution_behind(graph, (*mask)[activate->kDy]) : nullptr;
  if (!source) return std::nullopt;
  return Rewrite{"Gradient mask",
                 {*source, *mask, node},
                 {{MaskedGradInput{op_of<ConvolutionGradInput>(source)->shape, activate->activation},
                   joined(source->inputs, *mask, activate->kSaved),
                   {node[bias->kDbias], node[bias->kDy]},
                   source->layer}}};
}

// Where no convolution does that, the bias's gradient does the activation's in its own pass.
std::optional<Rewrite> mask_in_bias_gradient(const Graph& graph, const Node& node) {
  const auto* bias = op_of<BiasGrad>(&node);
  const Node* mask = bias && bias->activation == Activation::kNone ? writer_of(graph, node[bias->kDy]) : nullptr;
  const auto* activate = op_of<ActivateGrad>(mask);
  if (!activate) return std::nullopt;
  return Rewrite{
      .name = "Bias mask",
      .before = {*mask, node},
      .after = {{BiasGrad{activate->activation}, mask->inputs, {node[bias->kDbias], node[bias->kDy]}, node.layer}},
      .places = {0}};
}

// Both gradients of a convolution read x and dy, so one op can give them in one pass.
std::optional<Rewrite> join_both_gradients(const Graph& graph, const Node& node) {
  const auto* filter = op_of<FusedGradFilter>(&node);
  if (!filter) return std::nullopt;
  const auto other = std::ranges::find_if(graph.nodes(), [&](const Node& n) {
    const auto* input = op_of<FusedGradInput>(&n);
    return input && !input->residual && !input->bypassed && n[input->kDy] == node[filter->kDy] &&
           n[input->kGamma] == node[filter->kGamma];
  });
  if (other == graph.nodes().end()) return std::nullopt;
  Node both = *other;
  std::get<FusedGradInput>(both.op).gives_dfilter = true;
  both.outputs.push_back(node[filter->kDfilter]);
  return Rewrite{.name = "Both gradients", .before = {node, *other}, .after = {both}, .places = {0}};
}

// The gradients of the convolution before a batch norm do the second pass of that norm's gradient as they load.
std::optional<Rewrite> finish_gradient_on_load(const Graph& graph, const Node& node) {
  // The first output becomes dz, and only the rewrite's own nodes read it.
  Rewrite change{.name = "Gradient on load", .before = {node}, .after = {node}, .uncompared = {node.outputs[0]}};
  Values own;
  float epsilon = 0;
  std::visit(
      [&]<class O>(O& op) {
        if constexpr (requires { op.defers; }) {
          BatchNormGrad norm{};
          if constexpr (std::is_same_v<O, BatchNormGrad>)
            norm = op;
          else
            norm = op.norm_gradient();
          if (norm.bypassed) return;
          if (norm.residual) change.after[0].outputs = {node[norm.kDresidual], node[norm.kDgamma], node[norm.kDbeta]};
          op.defers = true;
          epsilon = norm.epsilon;
          own = {node[op.kX], node[op.kGamma], node[op.kMean], node[op.kVariance], node[op.kDgamma], node[op.kDbeta]};
        }
      },
      change.after[0].op);
  if (own.empty()) return std::nullopt;
  for (const Node* reader : sole_readers_of(graph, node.outputs[0])) {
    const bool loads_it = std::visit(
        [&]<class O>(const O& op) {
          if constexpr (std::is_constructible_v<GradientOnLoad::Inner, O>) {
            Node& wrapped = change.after.emplace_back(*reader);
            wrapped.op = GradientOnLoad{epsilon, op};
            wrapped.inputs[op.kDy.index] = change.after[0].outputs[0];
            wrapped.inputs.insert(wrapped.inputs.end(), own.begin(), own.end());
            return (*reader)[op.kDy] == node.outputs[0] && std::ranges::count(reader->inputs, node.outputs[0]) == 1;
          }
          return false;
        },
        reader->op);
    if (!loads_it) return std::nullopt;
    change.before.push_back(*reader);
  }
  return change.after.size() > 1 ? std::optional(change) : std::nullopt;
}

// A convolution adds the residual as it writes its result. Of two convolutions, the later one does that.
std::optional<Rewrite> add_residual_early(const Graph& graph, const Node& node) {
  const auto* add = op_of<Add>(&node);
  if (!add) return std::nullopt;
  const Node *first = behind<Convolution>(graph, node[add->kA]), *second = behind<Convolution>(graph, node[add->kB]);
  const Node* source = std::max(first, second, std::less());
  const auto* convolution = op_of<Convolution>(source);
  if (!convolution || !convolution->bias || convolution->activation != Activation::kNone) return std::nullopt;
  Values inputs = source->inputs;
  inputs.push_back(node[source == first ? add->kB : add->kA]);
  return Rewrite{"Residual",
                 {*source, node},
                 {{ResidualConvolution{convolution->shape, add->activation}, inputs, node.outputs, source->layer}}};
}

// The 1x1 convolution after a squeeze-and-excite applies the gates as it loads.
std::optional<Rewrite> gate_on_load(const Graph& graph, const Node& node) {
  std::optional<GatedConvolution> gated;
  if (const auto* plain = op_of<Convolution>(&node); plain && plain->bias) gated = {plain->shape, plain->activation};
  if (const auto* summed = op_of<ResidualConvolution>(&node)) gated = {summed->shape, summed->activation, true};
  if (!gated || !gated->shape.is_pixelwise()) return std::nullopt;
  const Node* excite = behind<ScaleChannels>(graph, node[gated->kX]);
  if (!excite || graph.type((*excite)[ScaleChannels::kScale]).rows() != gated->shape.window.batch) return std::nullopt;
  const Values inputs =
      joined({(*excite)[ScaleChannels::kX], node[gated->kFilter], node[gated->kBias], (*excite)[ScaleChannels::kScale]},
             node, ResidualConvolution::kResidual);
  return Rewrite{"Gate on load", {*excite, node}, {{*gated, inputs, node.outputs, node.layer}}};
}

// A depthwise convolution computes the 1x1 convolution before it, a few rows at a time. Short rows would leave the
// register tile half empty, and their tensors fit in the cache anyway.
std::optional<Rewrite> expand_on_load(const Graph& graph, const Node& node) {
  constexpr int64_t kLeastWidth = 28;
  const auto* depthwise = op_of<Convolution>(&node);
  if (!depthwise || !depthwise->bias || !is_plain_depthwise(depthwise->shape) ||
      depthwise->shape.window.columns.input < kLeastWidth)
    return std::nullopt;
  const Node* source = behind<Convolution>(graph, node[depthwise->kX]);
  const auto* expansion = op_of<Convolution>(source);
  if (!expansion || !expansion->bias || !expansion->shape.is_pixelwise()) return std::nullopt;
  const Values inputs =
      joined(joined({(*source)[expansion->kX]}, node, depthwise->kFilter), *source, expansion->kFilter);
  return Rewrite{"Expand on load",
                 {*source, node},
                 {{ExpandedDepthwise{*expansion, *depthwise}, inputs, node.outputs, node.layer}}};
}

void make(const Rewrite& change, std::vector<Node>& nodes) {
  for (int i = 0; i < std::ssize(change.before); ++i) {
    const auto place = std::ranges::find(nodes, change.before[i].outputs, &Node::outputs);
    const int64_t heir = change.places.empty() ? i - std::ssize(change.before) + std::ssize(change.after)
                                               : std::ranges::find(change.places, i) - change.places.begin();
    if (heir < 0 || heir >= std::ssize(change.after)) {
      nodes.erase(place);
    } else {
      *place = change.after[heir];
    }
  }
}

}  // namespace

void rewrite(Graph& graph, absl::FunctionRef<bool(const Rewrite&)> accept) {
  using Rule = std::function<std::optional<Rewrite>(Graph&, const Node&)>;
  for (const Rule& rule : std::initializer_list<Rule>{take_statistics_early,
                                                      take_moments_early,
                                                      normalise_on_load,
                                                      excite_on_load,
                                                      join_excited_gradients,
                                                      sum_gradients_early<true>,
                                                      sum_gradients_early<false>,
                                                      mask_gradients_early,
                                                      mask_curved_gradients_early,
                                                      mask_in_bias_gradient,
                                                      join_both_gradients,
                                                      finish_gradient_on_load,
                                                      add_residual_early,
                                                      gate_on_load,
                                                      expand_on_load,
                                                      project_on_load,
                                                      add_residual_on_load,
                                                      keep_relu_mask,
                                                      join_projection_gradient,
                                                      normalise_in_pool,
                                                      add_bypass_early}) {
    for (int index = std::ssize(graph.nodes()) - 1; index >= 0; --index) {
      const int64_t count = std::ssize(graph.nodes());
      const std::optional<Rewrite> change = rule(graph, graph.nodes()[index]);
      if (change && accept(*change)) make(*change, graph.nodes());
      index -= std::max<int64_t>(count - std::ssize(graph.nodes()) - 1, 0);  // No later node is offered twice.
    }
  }
}

}  // namespace cnnbench
