#include <cmath>
#include <tuple>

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
  EXPECT_EQ(chains, 12);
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
