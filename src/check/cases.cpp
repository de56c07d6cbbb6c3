#include "check/cases.h"

#include "check/evaluate.h"
#include "graph/passes.h"
#include "ops/rules.h"

namespace cnnbench {
namespace {

using enum Padding;
using B = CaseBuilder;

// Imported models use the primitives in fp32 whatever the precision.
Expr matrix(B& b, const char* name, int64_t rows, int64_t columns) {
  return {b.graph, b.weights(name, {rows, columns})};
}

Value formula(B& b) {
  const Expr x = matrix(b, "x", 5, 37), row = matrix(b, "row", 1, 37), column = matrix(b, "column", 5, 1);
  const Expr bent = x.apply(Unary{Unary::Function::kTanh}) * row + clip(x, -0.5, 0.25) / (column * column + 1);
  const Expr larger = (bent - row).apply(Binary{Binary::Function::kMax}, {column});
  return (log(exp(larger) + 2) * pow(x * x + 1, -0.75) + greater(x, row)).value();
}

Value reductions(B& b) {
  const Expr x = matrix(b, "x", 5, 37);
  return (x.apply(Softmax{}) * sum_each_row(x) + x.apply(Reduce{Reduce::Function::kMax, 5, 1})).value();
}

Value product_with_a_transpose(B& b) {
  const BatchedProduct op{3, 1, {5, 7, 0, 35, 35, 7}, {7, 9, 0, 63, 63, 1, 7}, {5, 9, 0, 45, 45, 9}, 9};
  return matrix(b, "a", 15, 7).apply(op, {matrix(b, "b", 27, 7)}).value();
}

const Case kCases[] = {
    {"conv_pointwise", [](B& b) { return b.conv({2, 5, 5, 16}, 32, 1, 1, kSame); }},
    {"conv_pointwise_strided", [](B& b) { return b.conv({2, 6, 7, 16}, 16, 1, 2, kSame); }},
    {"conv_3x3", [](B& b) { return b.conv({2, 7, 7, 16}, 16, 3, 1, kSame); }},
    {"conv_uneven_padding", [](B& b) { return b.conv({2, 8, 8, 8}, 8, 3, 2, kSame); }},
    {"conv_stem", [](B& b) { return b.conv({2, 16, 16, 3}, 16, 7, 2, kSymmetric); }},
    {"conv_stem_bias", [](B& b) { return b.bias(b.conv({2, 23, 19, 3}, 8, 11, 4, kValid)); }},
    {"conv_stem_uneven_padding", [](B& b) { return b.conv({1, 10, 10, 3}, 8, 3, 2, kSame); }},
    {"conv_leaves_an_edge_out", [](B& b) { return b.conv({1, 12, 13, 3}, 8, 5, 4, kValid); }},
    {"conv_ragged_channels", [](B& b) { return b.conv({1, 5, 7, 17}, 19, 3, 1, kSame); }},
    {"conv_1x7", [](B& b) { return b.conv({1, 5, 9, 8}, 8, {1, 7}, 1, kSame); }},
    {"conv_depthwise", [](B& b) { return b.conv({2, 6, 6, 24}, 24, 3, 2, kSame, 24); }},
    {"conv_depthwise_twice_each", [](B& b) { return b.conv({2, 5, 5, 8}, 16, 3, 1, kSame, 8); }},
    {"conv_depthwise_7x7_bias", [](B& b) { return b.bias(b.conv({2, 9, 8, 19}, 19, 7, 1, kSymmetric, 19)); }},
    {"conv_groups", [](B& b) { return b.conv({2, 6, 5, 32}, 64, 3, 1, kSame, 4); }},
    {"conv_ragged_groups_bias", [](B& b) { return b.bias(b.conv({2, 7, 7, 6}, 15, 3, 2, kSame, 3)); }},
    {"conv_bias", [](B& b) { return b.bias(b.conv({2, 4, 4, 8}, 19, 1, 1, kSame)); }},
    {"conv_relu", [](B& b) { return b.relu(b.conv({2, 4, 4, 8}, 16, 3, 1, kSame)); }},
    {"conv_bias_relu6",
     [](B& b) { return b.relu(b.bias(b.conv({2, 5, 5, 32}, 24, 3, 1, kSame)), Activation::kRelu6); }},
    {"dense_bias_relu", [](B& b) { return b.relu(b.bias(b.conv({3, 2, 3, 5}, 21, {2, 3}, 1, kValid, 1, true))); }},
    {"dense_one_output", [](B& b) { return b.conv({3, 4, 4, 3}, 1, 4, 1, kValid, 1, true); }},
    {"bias_add_relu", [](B& b) { return b.relu(b.residual(b.bias(b.input("x", {2, 3, 5, 37})))); }},
    {"gelu", [](B& b) { return b.relu(b.residual(b.input("x", {2, 3, 5, 37})), Activation::kGelu); }},
    {"silu", [](B& b) { return b.curved(Activation::kSilu); }},
    {"hard_swish", [](B& b) { return b.curved(Activation::kHardSwish); }},
    {"sigmoid", [](B& b) { return b.curved(Activation::kSigmoid); }},
    {"hard_sigmoid", [](B& b) { return b.curved(Activation::kHardSigmoid); }},
    {"norm_silu", [](B& b) { return b.relu(b.norm({3, 5, 4, 21}), Activation::kSilu); }},
    {"norm_bypassed",
     [](B& b) {
       const Value x = b.input("x", {2, 5, 3, 24});
       const Value y = b.relu(b.apply(BatchNorm{1e-3F}, {x, b.weights("gamma", {24}), b.weights("beta", {24})}));
       return b.apply(Concat{}, {x, y});
     }},
    {"norm_gelu", [](B& b) { return b.relu(b.norm({3, 4, 4, 16}), Activation::kGelu); }},
    {"norm", [](B& b) { return b.norm({3, 4, 4, 16}); }},
    {"norm_few_channels_many_rows", [](B& b) { return b.relu(b.norm({3, 17, 13, 3})); }},
    {"norm_many_channels", [](B& b) { return b.relu(b.norm({5, 1, 2, 1043})); }},
    {"norm_add", [](B& b) { return b.residual(b.norm({2, 3, 3, 24})); }},
    {"norm_add_relu", [](B& b) { return b.relu(b.residual(b.norm({2, 5, 3, 21}))); }},
    {"norm_add_relu_read_twice",
     [](B& b) {
       const Value y = b.relu(b.residual(b.norm({2, 5, 3, 40})));
       return b.apply(Add{}, {y, b.relu(b.bias(y))});
     }},
    {"frozen_norm_relu", [](B& b) { return b.relu(b.frozen_norm(b.input("x", {2, 3, 5, 21}))); }},
    {"frozen_norm_silu", [](B& b) { return b.relu(b.frozen_norm(b.input("x", {2, 3, 5, 21})), Activation::kSilu); }},
    {"conv_frozen_norm_relu", [](B& b) { return b.relu(b.frozen_norm(b.conv({2, 5, 5, 8}, 19, 3, 1, kSame))); }},
    {"layer_norm", [](B& b) { return b.norm({2, 3, 5, 37}, LayerNorm{1e-3F}); }},
    {"layer_norm_many_rows", [](B& b) { return b.norm({3, 17, 13, 16}, LayerNorm{1e-3F}); }},
    {"layer_norm_one_row", [](B& b) { return b.norm({1, 1, 1, 771}, LayerNorm{1e-6F}); }},
    {"max_pool_overlapping", [](B& b) { return b.pool<MaxPool>({2, 8, 7, 83}, 3, 2, kSame); }},
    {"max_pool_leaves_an_edge_out", [](B& b) { return b.pool<MaxPool>({1, 7, 7, 32}, 2, 2, kValid); }},
    {"average_pool_padded", [](B& b) { return b.pool<AveragePool>({2, 5, 4, 83}, 3, 1, kSame); }},
    {"average_pool_subsampling", [](B& b) { return b.pool<AveragePool>({2, 6, 6, 16}, 1, 2, kValid); }},
    {"average_pool_global", [](B& b) { return b.pool<AveragePool>({3, 7, 7, 48}, 7, 1, kValid); }},
    {"average_pool_of_large_pictures", [](B& b) { return b.pool<AveragePool>({2, 33, 33, 19}, 33, 1, kValid); }},
    {"scale_each_picture",
     [](B& b) { return b.apply(ScaleChannels{}, {b.input("x", {3, 9, 5, 40}), b.input("gate", {3, 1, 1, 40})}); }},
    {"scale_a_filter",
     [](B& b) { return b.apply(ScaleChannels{}, {b.weights("x", {1, 1, 300, 19}), b.weights("gamma", {19})}); }},
    {"scale_a_bias", [](B& b) { return b.apply(ScaleChannels{}, {b.weights("x", {19}), b.weights("gamma", {19})}); }},
    {"attention", [](B& b) { return b.attention({2, 17, 3, 16}); }},
    {"attention_ragged", [](B& b) { return b.attention({1, 70, 2, 5}); }},
    {"attention_of_wide_heads", [](B& b) { return b.attention({2, 19, 2, 64}); }},
    {"first_token",
     [](B& b) { return b.apply(Slice{0, 8}, {b.apply(View{0, {2, 1, 1, 24}}, {b.input("x", {2, 1, 3, 8})})}); }},
    {"concat", [](B& b) { return b.apply(Concat{}, {b.input("x", {2, 3, 3, 5}), b.input("z", {2, 3, 3, 16})}); }},
    {"concat_between_zeros", [](B& b) { return b.apply(Concat{3, 8}, {b.input("x", {2, 3, 3, 5})}); }},
    {"lrn", [](B& b) { return b.apply(Lrn{}, {b.doubled(b.input("x", {2, 3, 3, 37}), 6)}); }},
    {"lrn_fewer_channels_than_its_window",
     [](B& b) { return b.apply(Lrn{}, {b.doubled(b.input("x", {1, 2, 3, 3}), 6)}); }},
    {"dropout", [](B& b) { return b.dropout({3, 1, 2, 21}, {0.8F, Random(1)}); }},
    {"drop_path", [](B& b) { return b.dropout({9, 3, 2, 24}, {0.5F, Random(1), true}); }},
    {"formula", formula},
    {"reductions", reductions},
    {"product_with_a_transpose", product_with_a_transpose},
    {"transpose", [](B& b) { return b.apply(Transpose{{0, 3, 1, 4, 2}}, {b.input("x", {2, 3, 17, 4, 5})}); }},
    {"repeat", [](B& b) { return b.apply(Repeat{4}, {b.input("x", {6, 1, 1, 19})}); }},
    {"cast", [](B& b) { return b.apply(Cast{b.dtype}, {b.weights("x", {1, 3, 5, 7})}); }},
};

}  // namespace

Value CaseBuilder::conv(const Shape& shape, int64_t outputs, Extent size, int64_t stride, Padding padding,
                        int64_t groups, bool dense) {
  const Value x = input("x", shape);
  const ConvolutionShape conv{{graph.type(x), size, stride, padding}, shape[3], outputs, groups, dense};
  return apply(Convolution{conv}, {x, weights("filter", conv.filter_shape())});
}

Value CaseBuilder::norm(const Shape& shape, const Op& op) {
  return apply(op, {input("x", shape), weights("gamma", {shape[3]}), weights("beta", {shape[3]})});
}

Value CaseBuilder::frozen_norm(Value x) {
  Values inputs{x};
  for (const char* name : {"gamma", "beta", "mean", "variance"})
    inputs.push_back(graph.load(name, {accumulator_for(dtype), {graph.type(x).channels()}}, true));
  return apply(BatchNormInference{2}, inputs);
}

Value CaseBuilder::doubled(Value x, int times) {
  for (int i = 0; i < times; ++i) x = apply(Add{}, {x, x});
  return x;
}

std::span<const Case> gradient_cases() { return kCases; }

Graph with_gradients(const Case& test, DType dtype, bool fused) {
  CaseBuilder builder{dtype};
  const Value y = test.build(builder);
  Graph& graph = builder.graph;
  graph.store(y, "y");
  Values inputs = inputs_of(graph.nodes());
  std::erase_if(inputs, [&](Value input) { return is_integer(graph.type(input)) || graph.is_constant(input); });
  if (fused) fold_batch_norms(graph), fuse(graph, inputs);
  const Values gradients = add_gradients(graph, y, graph.load("dy", graph.type(y)), inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    // The gradient is copied, as two inputs may share one, and only a gradient in work space can be computed in place.
    const Value copy = graph.apply("copy", Cast{graph.type(gradients[i]).dtype}, {gradients[i]});
    graph.store(copy, "d" + graph.name(inputs[i]));
  }
  if (fused) fuse(graph, inputs);
  return graph;
}

}  // namespace cnnbench
