#include <cmath>
#include <numeric>
#include <set>

#include "base/parallel.h"
#include "graph/passes.h"
#include "support/files.h"
#include "support/graphs.h"

// Each case is written once, and serves the finite differences and every kernel of every back end.
namespace cnnbench {
namespace {

struct Builder {
  DType dtype;
  Graph graph;

  Value input(const std::string& name, const Shape& shape) { return graph.load(name, {dtype, shape}); }
  Value weights(const std::string& name, const Shape& shape) {
    return graph.load(name, {dtype == DType::kF64 ? dtype : DType::kF32, shape});
  }
  Value apply(Op op, Values inputs) { return graph.apply("test", std::move(op), std::move(inputs)); }
  int64_t channels(Value x) const { return graph.type(x).channels(); }

  Value conv(const Shape& shape, int64_t outputs, Extent size, int64_t stride, Padding padding, int64_t groups = 1,
             bool dense = false) {
    const Value x = input("x", shape);
    const ConvolutionShape conv{{graph.type(x), size, stride, padding}, shape[3], outputs, groups, dense};
    return apply(Convolution{conv}, {x, weights("filter", conv.filter_shape())});
  }
  Value bias(Value x) { return apply(BiasAdd{}, {x, weights("bias", {channels(x)})}); }
  Value relu(Value x, Activation activation = Activation::kRelu) { return apply(Activate{activation}, {x}); }
  Value norm(const Shape& shape) {
    return apply(BatchNorm{1e-3F}, {input("x", shape), weights("gamma", {shape[3]}), weights("beta", {shape[3]})});
  }
  Value residual(Value x) { return apply(Add{}, {x, input("residual", graph.type(x).shape)}); }
  Value times_64(Value x) {  // LRN is close to the identity for small values.
    for (int i = 0; i < 6; ++i) x = apply(Add{}, {x, x});
    return x;
  }
  template <class Pool>
  Value pool(const Shape& shape, int64_t size, int64_t stride, Padding padding) {
    const Value x = input("x", shape);
    return apply(Pool{{graph.type(x), size, stride, padding}}, {x});
  }
};

struct Case {
  const char* name;
  Value (*build)(Builder&);
};

using enum Padding;
using B = Builder;

const Case kCases[] = {
    {"conv_pointwise", [](B& b) { return b.conv({2, 5, 5, 16}, 32, 1, 1, kSame); }},
    {"conv_pointwise_strided", [](B& b) { return b.conv({2, 6, 7, 16}, 16, 1, 2, kSame); }},
    {"conv_3x3", [](B& b) { return b.conv({2, 7, 7, 16}, 16, 3, 1, kSame); }},
    {"conv_uneven_padding", [](B& b) { return b.conv({2, 8, 8, 8}, 8, 3, 2, kSame); }},
    {"conv_stem", [](B& b) { return b.conv({2, 16, 16, 3}, 16, 7, 2, kSymmetric); }},
    {"conv_leaves_an_edge_out", [](B& b) { return b.conv({1, 12, 13, 3}, 8, 5, 4, kValid); }},
    {"conv_ragged_channels", [](B& b) { return b.conv({1, 5, 7, 17}, 19, 3, 1, kSame); }},
    {"conv_1x7", [](B& b) { return b.conv({1, 5, 9, 8}, 8, {1, 7}, 1, kSame); }},
    {"conv_depthwise", [](B& b) { return b.conv({2, 6, 6, 24}, 24, 3, 2, kSame, 24); }},
    {"conv_bias", [](B& b) { return b.bias(b.conv({2, 4, 4, 8}, 19, 1, 1, kSame)); }},
    {"conv_relu", [](B& b) { return b.relu(b.conv({2, 4, 4, 8}, 16, 3, 1, kSame)); }},
    {"conv_bias_relu6",
     [](B& b) { return b.relu(b.bias(b.conv({2, 5, 5, 32}, 24, 3, 1, kSame)), Activation::kRelu6); }},
    {"dense_bias_relu", [](B& b) { return b.relu(b.bias(b.conv({3, 2, 3, 5}, 21, {2, 3}, 1, kValid, 1, true))); }},
    {"dense_one_output", [](B& b) { return b.conv({3, 4, 4, 3}, 1, 4, 1, kValid, 1, true); }},
    {"bias_add_relu", [](B& b) { return b.relu(b.residual(b.bias(b.input("x", {2, 3, 5, 37})))); }},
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
    {"max_pool_overlapping", [](B& b) { return b.pool<MaxPool>({2, 8, 7, 19}, 3, 2, kSame); }},
    {"max_pool_leaves_an_edge_out", [](B& b) { return b.pool<MaxPool>({1, 7, 7, 32}, 2, 2, kValid); }},
    {"average_pool_padded", [](B& b) { return b.pool<AveragePool>({2, 5, 4, 19}, 3, 1, kSame); }},
    {"average_pool_subsampling", [](B& b) { return b.pool<AveragePool>({2, 6, 6, 16}, 1, 2, kValid); }},
    {"average_pool_global", [](B& b) { return b.pool<AveragePool>({3, 7, 7, 48}, 7, 1, kValid); }},
    {"concat", [](B& b) { return b.apply(Concat{}, {b.input("x", {2, 3, 3, 5}), b.input("z", {2, 3, 3, 16})}); }},
    {"concat_between_zeros", [](B& b) { return b.apply(Concat{3, 8}, {b.input("x", {2, 3, 3, 5})}); }},
    {"lrn", [](B& b) { return b.apply(Lrn{}, {b.times_64(b.input("x", {2, 3, 3, 37}))}); }},
    {"lrn_fewer_channels_than_its_window",
     [](B& b) { return b.apply(Lrn{}, {b.times_64(b.input("x", {1, 2, 3, 3}))}); }},
    {"dropout",
     [](B& b) {
       return b.apply(Dropout{0.8F, Random(1)},
                      {b.input("x", {3, 1, 2, 21}), b.graph.load("position", {DType::kI64, {}})});
     }},
    {"cast", [](B& b) { return b.apply(Cast{b.dtype}, {b.weights("x", {1, 3, 5, 7})}); }},
};

// Stores "y" and, for each input, "d" and its name.
Graph with_gradients(const Case& test, DType dtype, bool fused) {
  Builder builder{dtype};
  const Value y = test.build(builder);
  Graph& graph = builder.graph;
  graph.store(y, "y");
  if (fused) fuse(graph);
  Values inputs = inputs_of(graph);
  std::erase_if(inputs, [&](Value input) { return is_integer(graph.type(input)); });
  const Values gradients = add_gradients(graph, y, graph.load("dy", graph.type(y)), inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    // Through a copy: two inputs may share a gradient, and only a gradient in work space can be made in place.
    const Value copy = graph.apply("copy", Cast{graph.type(gradients[i]).dtype}, {gradients[i]});
    graph.store(copy, "d" + graph.name(inputs[i]));
  }
  if (fused) fuse(graph);
  return graph;
}

// The default kernels, and then each other candidate in place of its region's default.
std::vector<KernelChoices> all_choices(const Graph& graph, const Backend& backend) {
  std::vector<KernelChoices> result(1);
  for (const Node& node : graph.nodes()) {
    const Region region = region_of(graph, node);
    const std::vector<Candidate> candidates = backend.candidates(region);
    for (size_t i = 1; i < candidates.size(); ++i) {
      if (candidates[i].make()) result.push_back({{key_of(region), candidates[i].name}});
    }
  }
  return result;
}

// A few roundings of the type, which sums of some hundred products stay within.
double tolerance_for(DType dtype) { return dtype == DType::kBF16 ? 0x1p-7 : dtype == DType::kF16 ? 0x1p-10 : 0x1p-18; }

class Ops : public testing::TestWithParam<Case> {
 protected:
  std::unique_ptr<Backend> reference = make_cpu_backend(KernelSet::kReference);
};

TEST_P(Ops, GradientsMatchFiniteDifferences) {
  for (const bool fused : {false, true}) {
    const Graph graph = with_gradients(GetParam(), DType::kF64, fused);
    const Tensors inputs = random_inputs(graph, DType::kF64);
    const Tensors outputs = evaluate(*reference, graph, inputs);
    const auto objective = [&](const std::string& name, size_t index, double change) {
      Tensors changed = inputs;
      changed[name][index] += change;
      const std::vector<double> y = evaluate(*reference, graph, changed).at("y");
      return std::inner_product(y.begin(), y.end(), inputs.at("dy").begin(), 0.0);
    };
    for (const auto& [name, values] : inputs) {
      if (!outputs.contains("d" + name)) continue;
      for (size_t i = 0; i < values.size(); i += values.size() / 11 + 1) {
        constexpr double kStep = 1e-6;
        const double slope = (objective(name, i, kStep) - objective(name, i, -kStep)) / (2 * kStep);
        EXPECT_NEAR(outputs.at("d" + name)[i], slope, 1e-6 * (1 + std::abs(slope))) << name << i << " fused " << fused;
      }
    }
  }
}

TEST_P(Ops, FusionKeepsTheResult) {
  const Graph plain = with_gradients(GetParam(), DType::kF64, false);
  const Tensors inputs = random_inputs(plain);
  EXPECT_TRUE(all_close(evaluate(*reference, with_gradients(GetParam(), DType::kF64, true), inputs),
                        evaluate(*reference, plain, inputs), 1e-12));
}

TEST_P(Ops, KernelsMatchTheReference) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    for (const KernelSet kernels : {KernelSet::kTuned, KernelSet::kLibrary}) {
      SCOPED_TRACE(fmt::format("{} {}", name_of(dtype), kernels == KernelSet::kTuned ? "tuned" : "library"));
      const auto backend = make_cpu_backend(kernels);
      const Graph graph = with_gradients(GetParam(), dtype, backend->wants_fusion());
      const Tensors inputs = random_inputs(graph, dtype);
      const Tensors expected = evaluate(*reference, graph, inputs);
      const auto matches = [&](const KernelChoices& choices) {
        return all_close(evaluate(*backend, graph, inputs, choices), expected, tolerance_for(dtype));
      };
      for (const KernelChoices& choices : all_choices(graph, *backend)) {
        EXPECT_TRUE(matches(choices)) << testing::PrintToString(choices);
      }
      for_each_instruction_set([&] { EXPECT_TRUE(matches({})); });
      for (const int threads : {1, 7, 2}) {
        set_thread_count(threads);
        EXPECT_TRUE(matches({})) << threads << " threads";
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Ops, testing::ValuesIn(kCases), [](const auto& test) { return test.param.name; });

TEST(Kernels, TheCasesCoverEveryOp) {
  // These have no gradient rule, and tests of their own.
  std::set<size_t> covered{Op(UpdateMovingStatistics{}).index(), Op(SoftmaxLoss{}).index(),
                           Op(ApplyGradients{}).index(),         Op(AllFinite{}).index(),
                           Op(UpdateLossScale{}).index(),        Op(BatchNormInference{}).index(),
                           Op(FoldBatchNorm{}).index()};
  for (const Case& test : kCases) {
    const Graph graph = with_gradients(test, DType::kF32, false);
    for (const Node& node : graph.nodes()) covered.insert(node.op.index());
  }
  EXPECT_EQ(covered.size(), std::variant_size_v<Op>);
}

TEST(Kernels, BatchNormKeepsASmallVarianceBesideALargeMean) {
  const Graph graph = with_gradients({"", [](B& b) { return b.norm({8, 32, 32, 8}); }}, DType::kF32, true);
  Tensors inputs = random_inputs(graph, DType::kBF16);
  for (double& x : inputs["x"]) x += 1000;
  const Tensors expected = evaluate(*make_cpu_backend(KernelSet::kReference), graph, inputs);
  const Tensors actual = evaluate(*make_cpu_backend(KernelSet::kTuned), graph, inputs);
  EXPECT_TRUE(all_close(actual, {{"y", expected.at("y")}}, 1e-4));  // A float near 1000 is good to 3e-5.
}

TEST(Kernels, LrnMatchesTensorFlow) {
  Builder builder{DType::kF32};
  builder.graph.store(builder.apply(Lrn{}, {builder.input("x", {1, 1, 1, 11})}), "y");
  const auto y = evaluate(*make_cpu_backend(KernelSet::kTuned), builder.graph, {{"x", std::vector(11, 10.0)}}).at("y");
  EXPECT_NEAR(y[0], 9.602608, 1e-5);
  EXPECT_NEAR(y[5], 9.310124, 1e-5);
}

TEST(Kernels, DropoutKeepsItsShareAndFollowsTheExample) {
  Builder b{DType::kF32};
  b.graph.store(
      b.apply(Dropout{0.8F, Random(1)}, {b.input("x", {2, 1, 1, 5000}), b.graph.load("position", {DType::kI64, {}})}),
      "y");
  const auto at = [&](double position) {
    return evaluate(*make_cpu_backend(KernelSet::kTuned), b.graph,
                    {{"x", std::vector(10000, 1.0)}, {"position", {position}}})
        .at("y");
  };
  const std::vector<double> y = at(7);
  EXPECT_NEAR(std::ranges::count(y, 1.25), 8000, 150);
  EXPECT_NEAR(std::ranges::count(y, 0), 2000, 150);
  EXPECT_NE(at(8), y);
  EXPECT_TRUE(std::equal(y.begin() + 5000, y.end(), at(8).begin()));
}

// A convolution with a bias and a batch norm, which fold; then a batch norm that follows no convolution.
Graph inference_graph(DType dtype, bool fused) {
  Graph graph;
  const auto constant = [&](const char* name, const Shape& shape) {
    return graph.load(name, {DType::kF32, shape}, true);
  };
  Values norm{graph.load("x", {dtype, {2, 5, 5, 8}}), constant("gamma", {19}), constant("beta", {19}),
              constant("mean", {19}), constant("variance", {19})};
  const ConvolutionShape shape{{graph.type(norm[0]), 3, 1, kSame}, 8, 19};
  norm[0] = graph.apply("conv", Convolution{shape}, {norm[0], constant("filter", shape.filter_shape())});
  norm[0] = graph.apply("conv", BiasAdd{}, {norm[0], constant("bias", {19})});
  for (int i = 0; i < 2; ++i)
    norm[0] = graph.apply("norm", Activate{Activation::kRelu}, {graph.apply("norm", BatchNormInference{2}, norm)});
  graph.store(norm[0], "y");
  if (fused) {
    fuse(graph);
    fold_batch_norms(graph);
  }
  return graph;
}

TEST(Inference, KernelsMatchTheReference) {
  const Graph plain = inference_graph(DType::kF32, false);
  const Tensors inputs = random_inputs(plain, DType::kBF16);
  const Tensors expected = evaluate(*make_cpu_backend(KernelSet::kReference), plain, inputs);
  for (const DType dtype : {DType::kF32, DType::kBF16}) {
    for (const KernelSet kernels : {KernelSet::kTuned, KernelSet::kLibrary}) {
      const auto backend = make_cpu_backend(kernels);
      const Graph graph = inference_graph(dtype, backend->wants_fusion());
      // Twice, as the second run still needs what the prologue made. The four ops each round in 16 bits.
      for_each_instruction_set([&] {
        EXPECT_TRUE(all_close(evaluate(*backend, graph, inputs, {}, 2), expected, 2 * tolerance_for(dtype)));
      });
    }
  }
}

TEST(Inference, FoldingAndPackingHappenOnceInThePrologue) {
  StoreMap store;
  const Program program = compile(inference_graph(DType::kF32, true), *make_cpu_backend(KernelSet::kTuned), {}, store);
  ASSERT_EQ(program.launches.size(), program.prologue + 2);
  EXPECT_EQ(program.launches[0].op_type, "FoldBatchNorm");
  EXPECT_EQ(program.launches[program.prologue].op_type, "Conv2D");
}

TEST(Kernels, NanPassesThroughReluAndMaxPool) {
  Builder builder{DType::kF32};
  builder.graph.store(builder.relu(builder.pool<MaxPool>({1, 2, 2, 2}, 2, 2, kValid)), "y");
  const Tensors inputs{{"x", {1, 1, NAN, 3, 2, 2, 0, 0}}};
  for (const KernelSet kernels : {KernelSet::kTuned, KernelSet::kReference}) {
    for_each_instruction_set([&] {
      EXPECT_TRUE(all_close(evaluate(*make_cpu_backend(kernels), builder.graph, inputs), {{"y", {NAN, 3}}}, 0));
    });
  }
}

}  // namespace
}  // namespace cnnbench
