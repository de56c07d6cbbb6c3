#include <cmath>
#include <numeric>
#include <set>

#include "base/parallel.h"
#include "check/cases.h"
#include "graph/passes.h"
#include "support/files.h"
#include "support/graphs.h"

namespace cnnbench {
namespace {

using enum Padding;
using B = CaseBuilder;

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

TEST_P(Ops, KernelsMatchTheReferenceOnEachInstructionSetAndThreadCount) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    for (const KernelSet kernels : {KernelSet::kTuned, KernelSet::kLibrary}) {
      SCOPED_TRACE(fmt::format("{} {}", name_of(dtype), kernels == KernelSet::kTuned ? "tuned" : "library"));
      auto backend = make_cpu_backend(kernels);
      const Graph graph = with_gradients(GetParam(), dtype, backend->wants_fusion());
      const Tensors inputs = random_inputs(graph, dtype);
      const Tensors expected = evaluate(*reference, graph, inputs);
      const auto matches = [&] { return all_close(evaluate(*backend, graph, inputs), expected, tolerance_for(dtype)); };
      for_each_instruction_set([&] { EXPECT_TRUE(matches()); });
      for (const int threads : {1, 7, 2}) {
        set_thread_count(threads);
        backend = make_cpu_backend(kernels);
        EXPECT_TRUE(matches()) << threads << " threads";
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Ops, testing::ValuesIn(gradient_cases()),
                         [](const auto& test) { return test.param.name; });

TEST(Kernels, AllCandidateKernelsMatchTheReference) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    const auto backend = make_cpu_backend(KernelSet::kTuned);
    for (const Trial& trial : kernel_trials({dtype}))
      EXPECT_EQ(fault_in(*backend, trial), std::nullopt) << trial.name << " in " << name_of(dtype);
  }
}

// Or the run that tunes would give other bits than the runs after it.
TEST(Kernels, ACandidateIsTheSameKernelWhateverHasRunBefore) {
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  const Graph graph =
      with_gradients({"", [](B& b) { return b.conv({3, 9, 9, 16}, 32, 3, 1, kSame); }}, DType::kF32, true);
  const auto kernel_names = [&] {
    std::vector<std::string> names;
    for (const Node& node : graph.nodes()) {
      for (const Candidate& candidate : candidates_for(signature_of(graph, node), *backend))
        names.push_back(candidate.make().value_or(Kernel{.name = "none"}).name);
    }
    return names;
  };
  const std::vector<std::string> before = kernel_names();
  evaluate(*backend, graph, random_inputs(graph));
  EXPECT_EQ(kernel_names(), before);
}

TEST(Kernels, TheTrialsCoverEveryOp) {
  std::set<size_t> covered{Op(AllReduce()).index()};  // It has no kernel. The tests of the step cover it.
  for (const Trial& trial : kernel_trials({DType::kF32})) {
    for (const Node& node : trial.graph.nodes()) covered.insert(node.op.index());
  }
  EXPECT_EQ(covered.size(), std::variant_size_v<Op>);
}

TEST(Kernels, OnlyAFewSmallOpsAreLeftToTheReference) {
  std::set<std::string> labels;
  for (const KernelSet kernels : {KernelSet::kTuned, KernelSet::kLibrary}) {
    const auto backend = make_cpu_backend(kernels);
    for (const Trial& trial : kernel_trials({.dtype = DType::kF32, .fused = backend->wants_fusion()})) {
      if (is_skipped(*backend, trial)) continue;
      StoreMap store;
      for (const Launch& launch : compile(trial.graph, *backend, {}, store).launches) {
        if (launch.kernel.name == "reference") labels.insert(trial.name == "pixels" ? trial.name : launch.label);
      }
    }
  }
  EXPECT_THAT(labels, testing::ElementsAre("Select", "UpdateLossScale", "pixels"));
}

// Three convolutions with batch norms, the last with a residual.
Value chain_of_three(B& b) {
  Value x = b.input("x", {2, 5, 5, 4});
  const Value shortcut = x;
  for (const std::string layer : {"a", "b", "c"}) {
    const ConvolutionShape shape{{b.graph.type(x), 3, 1, kSame}, 4, 4};
    x = b.apply(Convolution{shape}, {x, b.weights(layer + "filter", shape.filter_shape())});
    x = b.apply(BatchNorm{1e-3F}, {x, b.weights(layer + "gamma", {4}), b.weights(layer + "beta", {4})});
    x = b.relu(layer == "c" ? b.apply(Add{}, {x, shortcut}) : x);
  }
  return x;
}

TEST(Rewrites, AnyChoiceOfThemKeepsTheResult) {
  const auto reference = make_cpu_backend(KernelSet::kReference);
  const Graph plain = with_gradients({"", chain_of_three}, DType::kF64, true);
  const Tensors inputs = random_inputs(plain);
  const Tensors expected = evaluate(*reference, plain, inputs);
  // The bits of `accepted` say which offers to take. The last round takes all.
  constexpr int kRewrites = 12;
  for (int accepted = 1; accepted < 1 << kRewrites; accepted += 23) {
    Graph graph = plain;
    int offered = 0;
    rewrite(graph, [&](const Rewrite&) { return (accepted >> offered++ & 1) == 1; });
    EXPECT_TRUE(all_close(evaluate(*reference, graph, inputs), expected, 1e-12)) << accepted;
    if (accepted + 1 < 1 << kRewrites) continue;
    EXPECT_EQ(offered, kRewrites);
    EXPECT_EQ(graph.nodes().size(), plain.nodes().size() - 6)
        << "two batch norms go, with their gradients and two filters'";
  }
}

TEST(Rewrites, AConvolutionMasksTheGradientForTheBiasBeforeIt) {
  const auto two_layers = [](B& b) {
    const Value x = b.relu(b.bias(b.conv({2, 5, 5, 4}, 6, 3, 1, kSame)));
    const ConvolutionShape shape{{b.graph.type(x), 3, 2, kSame}, 6, 4};
    return b.apply(Convolution{shape}, {x, b.weights("second", shape.filter_shape())});
  };
  const auto reference = make_cpu_backend(KernelSet::kReference);
  const Graph plain = with_gradients({"", two_layers}, DType::kF64, true);
  Graph graph = plain;
  rewrite(graph, [](const Rewrite&) { return true; });
  EXPECT_EQ(graph.nodes().size(), plain.nodes().size() - 1);
  const Tensors inputs = random_inputs(plain);
  EXPECT_TRUE(all_close(evaluate(*reference, graph, inputs), evaluate(*reference, plain, inputs), 1e-12));
}

// Makes every rewrite, checks that the results stay, and returns the labels of the ops that are left.
std::multiset<std::string> labels_after_all_rewrites(Value (*build)(B&)) {
  const auto reference = make_cpu_backend(KernelSet::kReference);
  const Graph plain = with_gradients({"", build}, DType::kF64, false);
  Graph graph = with_gradients({"", build}, DType::kF64, true);
  share_statistics(graph);
  rewrite(graph, [](const Rewrite&) { return true; });
  const Tensors inputs = random_inputs(plain);
  EXPECT_TRUE(all_close(evaluate(*reference, graph, inputs), evaluate(*reference, plain, inputs), 1e-12));
  std::multiset<std::string> labels;
  for (const Node& node : graph.nodes()) labels.insert(label_of(node.op));
  return labels;
}

Value pointwise(B& b, const std::string& name, Value x, int64_t outputs) {
  const ConvolutionShape shape{{b.graph.type(x), 1, 1, kSame}, b.channels(x), outputs};
  return b.apply(Convolution{shape}, {x, b.weights(name + "filter", shape.filter_shape())});
}

Value normalised(B& b, const std::string& name, Value x) {
  const Shape shape{b.channels(x)};
  return b.apply(BatchNorm{1e-3F}, {x, b.weights(name + "gamma", shape), b.weights(name + "beta", shape)});
}

// A stem, a projection block, an identity block and the first convolution of the next.
Value small_resnet(B& b) {
  Value x = b.relu(normalised(b, "stem", b.conv({2, 7, 6, 3}, 4, 3, 1, kSame)));
  x = b.apply(MaxPool{{b.graph.type(x), 3, 2, kSame}}, {x});
  const auto layer = [&](const std::string& name, Value input) {
    return normalised(b, name, pointwise(b, name, input, 6));
  };
  const Value shortcut = layer("shortcut", x);
  x = b.relu(b.apply(Add{}, {layer("first", x), shortcut}));
  x = b.relu(b.apply(Add{}, {layer("second", x), x}));
  return layer("third", x);
}

TEST(Rewrites, AnyChoiceAroundResidualBlocksKeepsTheResult) {
  const auto reference = make_cpu_backend(KernelSet::kReference);
  Graph plain = with_gradients({"", small_resnet}, DType::kF64, true);
  const Tensors inputs = random_inputs(plain);
  const Tensors expected = evaluate(*reference, plain, inputs);
  split_batch_norms(plain);
  std::set<std::string_view> made;
  for (int seed = 0; seed < 100; ++seed) {
    Graph graph = plain;
    Random random(seed);
    rewrite(graph, [&](const Rewrite& change) { return random.below(2) == 0 && (made.insert(change.name), true); });
    EXPECT_TRUE(all_close(evaluate(*reference, graph, inputs), expected, 1e-11)) << seed;
  }
  EXPECT_THAT(made, testing::IsSupersetOf({"Projection on load", "Residual on load", "ReLU mask", "Projection gradient",
                                           "Normalise in pool"}));
}

TEST(Rewrites, ALayerNormAddsTheGradientOfThePathAroundIt) {
  const auto labels = labels_after_all_rewrites([](B& b) {
    const Value x = b.input("x", {2, 1, 5, 6});
    const Value y = b.apply(LayerNorm{1e-3F}, {x, b.weights("gamma", {6}), b.weights("beta", {6})});
    return b.apply(Add{}, {x, b.relu(b.bias(y), Activation::kGelu)});
  });
  EXPECT_EQ(labels.count("AddV2"), 1) << "only that of the forward pass is left";
  EXPECT_EQ(labels.count("GeluGrad"), 0);
}

TEST(Rewrites, SqueezeAndExciteStoresNoNormalisedTensor) {
  const auto labels = labels_after_all_rewrites([](B& b) {
    const Value a = b.relu(normalised(b, "", b.conv({3, 5, 5, 6}, 6, 3, 1, kSame, 6)), Activation::kSilu);
    const Value mean = b.apply(AveragePool{{b.graph.type(a), 5, 1, kValid}}, {a});
    return b.apply(ScaleChannels{}, {a, b.relu(pointwise(b, "gate", mean, 6), Activation::kSigmoid)});
  });
  for (const char* gone : {"FusedBatchNormV3", "Silu", "AvgPoolGrad", "AddV2"})
    EXPECT_EQ(labels.count(gone), 0) << gone;
}

TEST(Rewrites, AConvolutionTakesInTheGradientOfAGelu) {
  const auto labels = labels_after_all_rewrites([](B& b) {
    return pointwise(b, "second", b.relu(b.bias(b.conv({2, 1, 5, 4}, 6, 1, 1, kSame)), Activation::kGelu), 4);
  });
  for (const char* gone : {"GeluGrad", "BiasAddGrad"}) EXPECT_EQ(labels.count(gone), 0) << gone;
}

TEST(Rewrites, ADenseBlockSumsEachChannelOnce) {
  const auto labels = labels_after_all_rewrites([](B& b) {
    Value x = b.input("x", {2, 3, 3, 4});
    for (const std::string layer : {"a", "b", "c"})
      x = b.apply(Concat{}, {x, pointwise(b, layer, b.relu(normalised(b, layer, x)), 3)});
    return normalised(b, "last", x);
  });
  EXPECT_EQ(labels.count("FusedBatchNormV3"), 2) << "only the first and the last are left";
  for (const char* gone : {"Moments", "AddV2"}) EXPECT_EQ(labels.count(gone), 0) << gone;
}

TEST(Kernels, ActivationsAreRightFarFromZeroAndPassNanOn) {
  using enum Activation;
  for (const Activation activation : {kGelu, kSilu, kHardSwish, kSigmoid, kHardSigmoid}) {
    CaseBuilder b{DType::kF32};
    const Value x = b.input("x", {1, 1, 1, 2});
    b.graph.store(b.relu(x, activation), "y");
    b.graph.store(b.apply(ActivateGrad{activation}, {b.input("dy", {1, 1, 1, 2}), x}), "dx");
    for (const double value : {-1e4, -200.0, -9.0, -3.0, 0.0, 3.0, 9.0, 200.0, 1e4, double{NAN}}) {
      const Tensors inputs{{"x", {value, 1}}, {"dy", {1, 1}}};
      const Tensors expected = evaluate(*make_cpu_backend(KernelSet::kReference), b.graph, inputs);
      for_each_instruction_set([&] {
        EXPECT_TRUE(all_close(evaluate(*make_cpu_backend(KernelSet::kTuned), b.graph, inputs), expected,
                              tolerance_for(DType::kF32)))
            << format_as(activation) << " of " << value;
      });
    }
  }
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
  CaseBuilder builder{DType::kF32};
  builder.graph.store(builder.apply(Lrn{}, {builder.input("x", {1, 1, 1, 11})}), "y");
  const auto y = evaluate(*make_cpu_backend(KernelSet::kTuned), builder.graph, {{"x", std::vector(11, 10.0)}}).at("y");
  EXPECT_NEAR(y[0], 9.602608, 1e-5);
  EXPECT_NEAR(y[5], 9.310124, 1e-5);
}

TEST(Kernels, DropoutKeepsItsShareAndFollowsTheExample) {
  CaseBuilder b{DType::kF32};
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
  EXPECT_EQ(program.launches[0].label, "FoldBatchNorm");
  EXPECT_EQ(program.launches[program.prologue].label, "Conv2D");
}

TEST(Kernels, NanPassesThroughReluAndMaxPool) {
  CaseBuilder builder{DType::kF32};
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
