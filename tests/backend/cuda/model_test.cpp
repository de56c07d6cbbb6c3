#include <algorithm>

#include <gmock/gmock.h>

#include "backend/tuning/tuner.h"
#include "check/known_values.h"
#include "check/self_check.h"
#include "support/gpus.h"
#include "support/models.h"

namespace cnnbench {
namespace {

class GpuGolden : public EachModel {
 protected:
  static void try_step(const Platform& gpus) {
    const Model& model = *GetParam();
    const auto backend = gpus.open({});
    KnownStep step(*backend, {&model});
    const StepValues launched = step.train();
    EXPECT_EQ(fault_in(launched, known_values(model)), std::nullopt);

    const auto cpu = make_cpu_backend(KernelSet::kTuned);
    KnownStep on_cpu(*cpu, {&model});
    on_cpu.train();
    EXPECT_NEAR(step.infer() / on_cpu.infer(), 1, 1e-4);
    EXPECT_EQ(step.train(), launched) << "replayed";
  }
};

TEST_P(GpuGolden, TheLaunchesMatchTheKnownValuesOnTheHost) {
  SKIP_WITHOUT_EMULATOR();
  try_step(*emulated_gpu());
}

TEST_P(GpuGolden, TheLaunchesMatchTheKnownValuesOnAGpu) {
  if (real_gpu() == nullptr) GTEST_SKIP() << "there is no GPU";
  try_step(*real_gpu());
}

INSTANTIATE_TEST_SUITE_P(All, GpuGolden, EachModel::values(), EachModel::name);

// Checks a step with every fusion against the known values, and counts its launches that `matches` accepts.
int64_t count_in_fused_step(const char* name, DType dtype, bool (*matches)(const Launch&),
                            bool takes_last_kernels = false) {
  const Model& model = find_model(name, "imagenet");
  const auto backend = emulated_gpu()->open({});
  KnownStep step(*backend, {&model, dtype, true, takes_last_kernels});
  const StepValues launched = step.train();
  EXPECT_EQ((dtype == DType::kF32 ? fault_in : rough_fault_in)(launched, known_values(model)), std::nullopt);
  return std::ranges::count_if(step.trainer().program(Phase::kTraining).launches, matches);
}

TEST(GpuModels, ResNet50InFp16StaysCloseWithEveryChainFused) {
  SKIP_WITHOUT_EMULATOR();
  // Each convolution, both gradients of two in each of the 16 blocks, and the input gradient after all but the last.
  EXPECT_EQ(count_in_fused_step("resnet50_v1.5", DType::kF16,
                                [](const Launch& l) { return l.kernel.name.ends_with("chained"); }),
            53 + 2 * 32 + 15);
}

TEST(GpuModels, ResNet50MatchesTheKnownValuesWithOurOwnFusions) {
  SKIP_WITHOUT_EMULATOR();
  for (const DType dtype : {DType::kF32, DType::kBF16}) {
    EXPECT_EQ(
        count_in_fused_step("resnet50_v1.5", dtype, [](const Launch& l) { return l.label == "FusedBatchNormGradV3"; }),
        53 - 4)
        << "a projection block's two batch norms share one";
  }
}

TEST(GpuModels, RecentModelsMatchTheKnownValuesWithEveryFusion) {
  SKIP_WITHOUT_EMULATOR();
  EXPECT_EQ(
      count_in_fused_step("efficientnet_b0", DType::kF32, [](const Launch& l) { return l.label == "Conv2DBackprop"; }),
      16);
  EXPECT_EQ(count_in_fused_step("convnext_tiny", DType::kF32, [](const Launch& l) { return l.label == "GeluGrad"; }),
            0);
  EXPECT_EQ(
      count_in_fused_step(
          "vit_tiny_patch16_224", DType::kF16, [](const Launch& l) { return l.kernel.name == "CUDA, fused"; }, true),
      2 * 12);
}

// The tenth engine in one of cuDNN's lists says nothing of the tenth in another.
TEST(GpuModels, AConvolutionThatFusesMoreHasARaceOfItsOwn) {
  SKIP_WITHOUT_EMULATOR();
  const auto backend = emulated_gpu()->open({});
  const Graph graph = make_plan({&find_model("resnet20", "cifar10"), {2, 8, 10, DType::kF16}}, *backend, {})
                          .graphs.at(Phase::kTraining);
  KernelChoices choices;
  Graph fused = graph;
  rewrite(fused, [&](const Rewrite& change) {
    if (change.name != "Statistics") return false;
    choices[key_of(fused, change)] = kFused;
    choices[key_of(signature_of(fused, change.after[0]))] = "cuDNN chain #10";
    return true;
  });
  tune(graph, *backend, choices);
  std::erase_if(choices, [](const auto& choice) {
    return !choice.first.starts_with("cnnbench::FusedConvolution") || choice.first.find("none") != std::string::npos;
  });
  EXPECT_THAT(choices, testing::Contains(testing::Pair(testing::_, testing::Ne("cuDNN chain #10"))));
}

TEST(GpuModels, TheTunerFindsNoFusionWrong) {
  SKIP_WITHOUT_EMULATOR();
  const auto backend = emulated_gpu()->open({});
  for (const auto& [name, dtype] :
       {std::pair{"resnet18_torch", DType::kF16}, {"mobilenetv3_small_100", DType::kBF16}}) {
    const Graph graph =
        make_plan({&find_model(name, "imagenet"), {2, 96, 10, dtype}}, *backend, {}).graphs.at(Phase::kTraining);
    KernelChoices choices;
    testing::internal::CaptureStderr();
    tune(graph, *backend, choices);
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "") << name;
  }
}

class CudnnPlans : public testing::TestWithParam<const char*> {};

// At the batch that the model has by default, and ResNet-50 also at one that fills an H100.
TEST_P(CudnnPlans, EveryConvolutionOfEveryModelInEveryPrecision) {
  SKIP_WITHOUT_EMULATOR();
  setenv("EMULATED_GPU", GetParam(), 1);
  for (const Precision& precision : kPrecisions) {
    if (!emulated_gpu()->traits_of(0).has(precision)) continue;
    const auto backend = emulated_gpu()->open({.tf32 = precision.is_tf32});
    const auto plan = [&](const Model& model, int64_t batch) {
      const PlanOptions options{&model,
                                {batch, model.image_size, model.default_classes(), precision.dtype},
                                {{Phase::kTraining, batch}, {Phase::kInference, batch}}};
      for (const auto& [phase, program] : make_plan(options, *backend, {}).programs) {
        for (const Launch& launch : program.launches) {
          const bool is_library = launch.kernel.name.starts_with("cuDNN") || launch.kernel.name == "cuBLASLt";
          EXPECT_EQ(is_library, launch.flops > 0) << model.name << " " << launch.layer;
        }
      }
    };
    for (const Model& model : all_models()) {
      if (is_tested(model) || model.name == "resnext50_32x4d") plan(model, model.default_batch);
    }
    plan(find_model("resnet50_v1.5", "imagenet"), 1024);
  }
  unsetenv("EMULATED_GPU");
}

INSTANTIATE_TEST_SUITE_P(All, CudnnPlans,
                         testing::Values("T4", "A100", "RTX3090", "RTX4090", "H100", "B200", "RTX5090"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace cnnbench
