#include <cmath>
#include <tuple>

#include "backend/candidates.h"
#include "backend/program.h"
#include "base/lists.h"
#include "check/cases.h"
#include "support/files.h"
#include "support/gpus.h"
#include "support/graphs.h"

namespace cnnbench {
namespace {

struct GpuSetting {
  const char* name;
  TrialOptions trials;
};

const GpuSetting kGpuSettings[] = {{"fp32", {DType::kF32, true, true}},
                                   {"tf32", {DType::kF32, true, true, true}},
                                   {"bf16", {DType::kBF16, true, true}},
                                   {"fp16", {DType::kF16, true, true}},
                                   {"library_fp16", {DType::kF16, false, true}}};

class GpuKernels : public testing::TestWithParam<GpuSetting> {
 protected:
  static void try_all(const Platform& gpus) {
    const TrialOptions& options = GetParam().trials;
    const auto backend = gpus.open({0, options.fused ? KernelSet::kTuned : KernelSet::kLibrary, options.tf32});
    for (const Trial& trial : kernel_trials(options)) EXPECT_EQ(fault_in(*backend, trial), std::nullopt) << trial.name;
  }
};

TEST_P(GpuKernels, MatchTheReferenceOnTheHost) {
  SKIP_WITHOUT_EMULATOR();
  try_all(*emulated_gpu());
}

TEST_P(GpuKernels, MatchTheReferenceOnAGpu) {
  if (real_gpu() == nullptr) GTEST_SKIP() << "there is no GPU";
  try_all(*real_gpu());
}

INSTANTIATE_TEST_SUITE_P(All, GpuKernels, testing::ValuesIn(kGpuSettings),
                         [](const auto& test) { return test.param.name; });

class EmulatedGpu : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_EMULATOR();
    backend = emulated_gpu()->open({});
  }

  std::optional<std::string> fault_on(Graph graph, Tensors inputs, double tolerance) {
    return fault_in(*backend, {"", std::move(graph), std::move(inputs), tolerance});
  }

  std::unique_ptr<Backend> backend;
};

TEST_F(EmulatedGpu, OffersTheWholeChainInFp16) {
  int chains = 0;
  for (const Trial& trial : kernel_trials({DType::kF16})) {
    if (!trial.name.starts_with("chain")) continue;
    ++chains;
    EXPECT_TRUE(backend->candidates(signature_of(trial.graph, trial.graph.nodes()[0])).at(0).make()) << trial.name;
  }
  EXPECT_EQ(chains, 17);
}

// These need no engine of cuDNN's, so every card has them.
TEST_F(EmulatedGpu, OffersOurOwnFusionsInEveryType) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    std::vector<std::string> offered;
    for (const Trial& trial : kernel_trials({dtype})) {
      if (!is_skipped(*backend, trial)) offered.push_back(trial.name);
    }
    EXPECT_THAT(offered, testing::IsSupersetOf({"masked_projection_of_a_sum", "norm_in_pool", "bypassed_layer_norm",
                                                "depthwise_both_gradients_5x5_by_2", "bias_gradient_after_gelu"}));
  }
}

TEST_F(EmulatedGpu, FusedDepthwiseConvolutionsTakeAnyPicture) {
  for (int seed = 0; seed < 24; ++seed) {
    Random random(seed);
    const auto draw = [&](int64_t least, int64_t most) -> int64_t { return least + random.below(most - least + 1); };
    const int64_t size = seed % 2 == 0 ? 3 : 5, stride = 1 + seed / 2 % 2;
    const auto padding = static_cast<Padding>(seed % 3);
    const int64_t least = padding == Padding::kValid ? size : 1, channels = draw(1, 70);
    CaseBuilder b{DType::kF32};
    const Value x = b.input("x", {draw(2, 20), draw(least, 9), draw(least, 23), channels});
    const ConvolutionShape shape{{b.graph.type(x), size, stride, padding}, channels, channels, channels};
    const Value filter = b.weights("filter", shape.filter_shape());
    const auto add = [&](const Op& op, Values inputs) {
      for (const char* name : {"gamma", "beta", "mean", "variance"}) inputs.push_back(b.weights(name, {channels}));
      for (const Value y : b.graph.add("depthwise", op, inputs)) b.graph.store(y, fmt::format("output{}", y.id));
    };
    const InputNorm norm{2, Activation::kSilu};
    add(FusedConvolution{shape, norm}, {x, filter});
    add(FusedGradInput{.shape = shape, .norm = norm, .gives_dfilter = true},
        {b.input("dy", shape.output_shape()), filter, x});
    EXPECT_EQ(fault_on(b.graph, random_inputs(b.graph), 16 * tolerance_for(b.dtype)), std::nullopt) << seed;
  }
}

TEST_F(EmulatedGpu, PackingThePicturesAlsoScalesThem) {
  CaseBuilder b{DType::kF16};
  const Value x =
      b.apply(ScalePixels{{120, 110, 100}, {50, 60, 70}, b.dtype}, {b.graph.load("x", {DType::kU8, {2, 9, 17, 3}})});
  const ConvolutionShape shape{{b.graph.type(x), 3, 2, Padding::kSame}, 3, 8};
  b.graph.store(b.apply(Convolution{shape}, {x, b.weights("filter", shape.filter_shape())}), "y");
  Tensors inputs = random_inputs(b.graph, b.dtype);
  for (int byte = 0; double& value : inputs["x"]) value = byte++ % 256;
  EXPECT_EQ(fault_on(b.graph, inputs, 2 * tolerance_for(b.dtype)), std::nullopt);
  const auto kernel_names = [&] {
    StoreMap store;
    return vector_of(compile(b.graph, *backend, {}, store).launches,
                     [](const Launch& launch) { return launch.kernel.name; });
  };
  EXPECT_THAT(kernel_names(), testing::ElementsAre("pack filter", "pack input", HasSubstr("cuDNN")));
  b.graph.store(x, "pictures");
  EXPECT_THAT(kernel_names(), testing::Contains("CUDA")) << "the scaled pictures have another use now";
}

TEST_F(EmulatedGpu, OpsThatDifferOnlyInEpsilonGetKernelsOfTheirOwn) {
  std::vector<Trial> trials = kernel_trials({DType::kF16, true, true});
  Trial& trial = *std::ranges::find(trials, "chain_forward_1x1_by_1", &Trial::name);
  EXPECT_EQ(fault_in(*backend, trial), std::nullopt);
  std::get<FusedConvolution>(trial.graph.nodes()[0].op).norm = InputNorm{2, Activation::kRelu};
  EXPECT_EQ(fault_in(*backend, trial), std::nullopt);
}

TEST_F(EmulatedGpu, RoundsForTheTensorCoresOnlyInTf32) {
  const Graph graph = with_gradients(
      {"", [](CaseBuilder& b) { return b.conv({8, 8, 8, 64}, 64, 3, 1, Padding::kSame); }}, DType::kF32, true);
  EXPECT_EQ(fault_on(graph, random_inputs(graph), 0x1p-18), std::nullopt);
  backend = emulated_gpu()->open({.tf32 = true});
  EXPECT_NE(fault_on(graph, random_inputs(graph), 0x1p-14), std::nullopt);
}

TEST_F(EmulatedGpu, BatchNormKeepsASmallVarianceBesideALargeMean) {
  CaseBuilder b{DType::kF32};
  b.graph.store(b.norm({8, 32, 32, 8}), "y");
  Tensors inputs = random_inputs(b.graph, DType::kBF16);
  for (double& x : inputs["x"]) x += 1000;
  EXPECT_EQ(fault_on(b.graph, inputs, 1e-4), std::nullopt);
}

Value scaled(CaseBuilder& b, const Shape& shape) {
  return b.apply(ScaleChannels{}, {b.input("x", shape), b.input("gate", {shape[0], 1, 1, shape[3]})});
}

// Each of these spreads over many blocks, or has a shape that takes another path through a kernel.
const Case kGpuShapes[] = {
    {"layer_norm_of_many_rows", [](CaseBuilder& b) { return b.norm({3, 21, 19, 96}, LayerNorm{1e-6F}); }},
    {"layer_norm_of_long_rows", [](CaseBuilder& b) { return b.norm({2, 1, 11, 1288}, LayerNorm{1e-6F}); }},
    {"layer_norm_of_odd_rows", [](CaseBuilder& b) { return b.norm({2, 1, 19, 301}, LayerNorm{1e-6F}); }},
    {"scale_large_pictures", [](CaseBuilder& b) { return scaled(b, {2, 25, 23, 264}); }},
    {"scale_many_pictures", [](CaseBuilder& b) { return scaled(b, {801, 2, 1, 8}); }},
    {"global_pool", [](CaseBuilder& b) { return b.pool<AveragePool>({2, 25, 25, 264}, 25, 1, Padding::kValid); }},
    {"drop_path", [](CaseBuilder& b) { return b.dropout({7, 9, 9, 37}, {0.5F, Random(1), true}); }},
    {"norm_hard_swish", [](CaseBuilder& b) { return b.relu(b.norm({3, 9, 9, 72}), Activation::kHardSwish); }},
    {"attention_of_197_tokens", [](CaseBuilder& b) { return b.attention({1, 197, 2, 64}); }},
    {"attention_of_one_token", [](CaseBuilder& b) { return b.attention({3, 1, 2, 12}); }},
    {"wide_rows",
     [](CaseBuilder& b) {
       const Value tokens = b.apply(Concat{192, 0}, {b.input("x", {2, 1, 1, 196 * 192})});
       return b.apply(Slice{8, 30001}, {b.bias(tokens)});
     }},
};

TEST_F(EmulatedGpu, LargeAndOddShapesMatchTheReference) {
  for (const DType dtype : {DType::kF32, DType::kF16}) {
    for (const Case& test : kGpuShapes) {
      const Graph graph = with_gradients(test, dtype, true);
      const double roundings = std::string_view(test.name).starts_with("attention") ? 2 : 1;
      EXPECT_EQ(fault_on(graph, random_inputs(graph, dtype), roundings * tolerance_for(dtype)), std::nullopt)
          << test.name << " in " << name_of(dtype);
    }
  }
}

// With 36 channels the bypass's rows do not divide into packs, though those of x do.
TEST_F(EmulatedGpu, ABypassMayHaveAnyWidth) {
  for (const int64_t width : {24, 36, 64}) {
    CaseBuilder b{DType::kF16};
    const Shape shape{3, 13, 11, 24};
    const Values inputs{b.input("dy", shape),
                        b.input("x", shape),
                        b.weights("gamma", {24}),
                        b.weights("beta", {24}),
                        b.weights("mean", {24}),
                        b.weights("variance", {24}),
                        b.input("bypass", {3, 13, 11, width})};
    const BatchNormGrad op{.epsilon = 2, .activation = Activation::kSilu, .bypassed = true};
    b.graph.store(b.graph.add("norm", op, inputs)[0], "dx");
    EXPECT_EQ(fault_on(b.graph, random_inputs(b.graph, b.dtype), tolerance_for(b.dtype)), std::nullopt) << width;
  }
}

TEST_F(EmulatedGpu, FusedExcitationsWorkOnPicturesOfSeveralSlabs) {
  CaseBuilder b{DType::kF16};
  const Shape shape{3, 13, 11, 264}, row{3, 1, 1, 264};
  const Value x = b.input("x", shape), dy = b.input("dy", shape), gate = b.input("gate", row);
  const auto add = [&](const Op& op, Values inputs) {
    for (const char* name : {"gamma", "beta", "mean", "variance"}) inputs.push_back(b.weights(name, {264}));
    for (const Value y : b.graph.add("excite", op, inputs)) b.graph.store(y, fmt::format("output{}", y.id));
  };
  const InputNorm norm{2, Activation::kHardSwish};
  add(FusedSqueeze{norm}, {x});
  add(FusedExcite{norm}, {x, gate});
  add(FusedGateGrad{norm}, {x, dy});
  add(FusedExciteGrad{norm}, {dy, gate, b.input("dmean", row), x});
  EXPECT_EQ(fault_on(b.graph, random_inputs(b.graph, b.dtype), 2 * tolerance_for(b.dtype)), std::nullopt);
}

// The filter's gradient comes from the side lane, and the main lane then scales it.
TEST_F(EmulatedGpu, AFilterMayBeAComputedValue) {
  const auto build = [](CaseBuilder& b) {
    const Value x = b.input("x", {2, 4, 4, 32});
    const ConvolutionShape shape{{b.graph.type(x), 1, 1, Padding::kSame}, 32, 16};
    const Value filter =
        b.apply(ScaleChannels{}, {b.weights("filter", shape.filter_shape()), b.weights("gamma", {16})});
    return b.apply(Convolution{shape}, {x, filter});
  };
  const Graph graph = with_gradients({"", build}, DType::kF32, true);
  EXPECT_EQ(fault_on(graph, random_inputs(graph), 16 * tolerance_for(DType::kF32)), std::nullopt);
}

TEST_F(EmulatedGpu, LayerNormKeepsASmallVarianceBesideALargeMean) {
  CaseBuilder b{DType::kF32};
  b.graph.store(b.norm({2, 3, 3, 128}, LayerNorm{1e-6F}), "y");
  Tensors inputs = random_inputs(b.graph, DType::kBF16);
  for (double& x : inputs["x"]) x += 1000;
  EXPECT_EQ(fault_on(b.graph, inputs, 1e-3), std::nullopt);
}

class EmulatedAttention : public EmulatedGpu {
 protected:
  std::string kernel_name() const { return candidates_for(signature_of(graph, graph.nodes()[0]), *backend).at(0).name; }

  Graph graph = with_gradients({"", [](CaseBuilder& b) { return b.attention({2, 19, 3, 16}); }}, DType::kF32, true);
  Tensors inputs = random_inputs(graph);
};

TEST_F(EmulatedAttention, RoundsForTheTensorCoresOnlyInTf32) {
  ASSERT_EQ(kernel_name(), "cuBLASLt") << "the emulator needs cublasLt.h";
  EXPECT_EQ(fault_on(graph, inputs, 0x1p-18), std::nullopt);
  backend = emulated_gpu()->open({.tf32 = true});
  EXPECT_NE(fault_on(graph, inputs, 0x1p-14), std::nullopt);
}

TEST_F(EmulatedAttention, SurvivesHugeScores) {
  for (double& x : inputs["x"]) x = std::round(x * 16);
  EXPECT_EQ(fault_on(graph, inputs, 0x1p-16), std::nullopt);
}

TEST_F(EmulatedAttention, TheFusedKernelSurvivesHugeScoresAndAnyLength) {
  for (const int64_t tokens : {1, 16, 81}) {
    CaseBuilder b{DType::kF16};
    const AttentionShape shape{2, tokens, 2, 64};
    const Value y = b.attention(shape), x = b.graph.nodes()[0].inputs[0];
    b.graph.store(y, "y");
    b.graph.store(b.apply(AttentionGrad{shape}, {b.input("dy", shape.output_shape()), x}), "dx");
    EXPECT_EQ(candidates_for(signature_of(b.graph, b.graph.nodes()[1]), *backend).back().name, "CUDA, fused");
    Tensors large = random_inputs(b.graph, b.dtype);
    for (double& value : large["x"]) value = std::round(value * 16);
    EXPECT_EQ(fault_on(b.graph, large, 2 * tolerance_for(b.dtype)), std::nullopt) << tokens;
  }
}

TEST_F(EmulatedAttention, DecomposesWithoutCublasLt) {
  setenv("EMULATED_FAULT", "no_cublaslt", 1);
  backend = emulated_gpu()->open({});
  unsetenv("EMULATED_FAULT");
  EXPECT_EQ(kernel_name(), "decomposed");
  EXPECT_EQ(fault_on(graph, inputs, 0x1p-18), std::nullopt);
}

TEST_F(EmulatedGpu, NanIsNeverLost) {
  CaseBuilder b{DType::kF32};
  b.graph.store(b.relu(b.pool<MaxPool>({1, 2, 2, 2}, 2, 2, Padding::kValid)), "y");
  EXPECT_EQ(fault_on(b.graph, {{"x", {1, 1, NAN, 3, 2, 2, 0, 0}}}, 0), std::nullopt);

  const Tensors logits{
      {"logits", {1, 1, 1, 1, 1, 1, /**/ 0, 1, 1, 1, 1, 0, /**/ 0, 1, 1, 1, 1, 1, /**/ 9, 0, 0, 0, 0, NAN}},
      {"labels", {0, 0, 0, 0}},
      {"scale", {1}}};
  EXPECT_TRUE(all_close(evaluate(*backend, loss_graph(DType::kF32, 4, 6), logits), {{"scores", {NAN, 1, 2, 4}}}, 0));
}

TEST_F(EmulatedGpu, TheLossSurvivesHugeLogits) {
  const Graph graph = loss_graph(DType::kF32, 3, 600, 0.1F);
  Tensors inputs = random_inputs(graph, DType::kBF16);
  for (double& logit : inputs["logits"]) logit *= 256;
  EXPECT_EQ(fault_on(graph, inputs, 0x1p-18), std::nullopt);
}

TEST_F(EmulatedGpu, ARefusedAllocationIsAnOutOfMemoryError) {
  EXPECT_THAT(refusal_of([&] { backend->allocate(int64_t{1} << 40); }),
              testing::AllOf(testing::StartsWith("OOM when allocating tensors"), HasSubstr("1.00 TiB")));
}

}  // namespace
}  // namespace cnnbench
