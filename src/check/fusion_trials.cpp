#include "check/fusion_trials.h"

#include <algorithm>

#include "check/cases.h"
#include "graph/passes.h"
#include "graph/rewrites.h"

namespace cnnbench {
namespace {

Value normalised(CaseBuilder& b, const std::string& name, Value x) {
  const Shape vector{b.channels(x)};
  return b.apply(BatchNorm{1e-3F}, {x, b.weights(name + "gamma", vector), b.weights(name + "beta", vector)});
}

// The end of a residual block. With kIsReadTwice, the gradient of its result is a sum.
template <bool kProjects, bool kIsReadTwice>
Value block_end(CaseBuilder& b) {
  const Shape shape{3, 9, 7, 40};
  const Value residual = b.input("residual", shape), main = b.norm(shape);
  const Value y = b.relu(b.apply(Add{}, {main, kProjects ? normalised(b, "shortcut_", residual) : residual}));
  return kIsReadTwice ? b.apply(Add{}, {y, b.bias(y)}) : y;
}

template <int kSize, int kStride>
Value pooled_norm(CaseBuilder& b) {
  const Value y = b.relu(b.norm({2, 13, 10, 24}));
  return b.apply(MaxPool{{b.graph.type(y), kSize, kStride, Padding::kSame}}, {y});
}

Value bypassed_layer_norm(CaseBuilder& b) {
  const Value x = b.input("x", {2, 3, 5, 40});
  return b.apply(Add{}, {x, b.apply(LayerNorm{1e-3F}, {x, b.weights("gamma", {40}), b.weights("beta", {40})})});
}

struct FusionCase {
  Case base;
  std::vector<std::string_view> rewrites;
};

const FusionCase kFusionCases[] = {
    {{"relu_mask", block_end<false, false>}, {"ReLU mask"}},
    {{"relu_mask_of_a_sum", block_end<false, true>}, {"ReLU mask"}},
    {{"projection", block_end<true, false>}, {"Projection on load", "Projection gradient"}},
    {{"projection_of_a_sum", block_end<true, true>}, {"Projection on load", "Projection gradient"}},
    {{"masked_projection", block_end<true, false>}, {"Projection on load", "ReLU mask", "Projection gradient"}},
    {{"masked_projection_of_a_sum", block_end<true, true>}, {"ReLU mask", "Projection gradient"}},
    {{"norm_in_pool", pooled_norm<3, 2>}, {"Normalise in pool"}},
    {{"norm_in_wide_pool", pooled_norm<4, 1>}, {"Normalise in pool"}},
    {{"bypassed_layer_norm", bypassed_layer_norm}, {"Bypass"}},
};

}  // namespace

std::vector<std::pair<std::string, Graph>> fused_norm_graphs(DType dtype) {
  std::vector<std::pair<std::string, Graph>> graphs;
  for (const FusionCase& test : kFusionCases) {
    Graph graph = with_gradients(test.base, dtype, true);
    split_batch_norms(graph);
    size_t made = 0;
    rewrite(graph, [&](const Rewrite& change) {
      const bool is_wanted = std::ranges::count(test.rewrites, change.name) > 0;
      made += is_wanted ? 1 : 0;
      return is_wanted;
    });
    if (made != test.rewrites.size()) throw std::logic_error(std::string(test.base.name) + " lacks a rewrite");
    graphs.emplace_back(test.base.name, std::move(graph));
  }
  return graphs;
}

}  // namespace cnnbench
