#include "monitor/efficiency.h"
#include "run/memory_budget.h"
#include "support/files.h"

namespace cnnbench {
namespace {

Config resnet50(int64_t batch) { return {.model = &find_model("resnet50", "imagenet"), .network = {batch, 224, 1001}}; }

TEST(Plan, ARefusalGivesTheLargestBatchThatFits) {
  Device device(resnet50(21), {});
  const int64_t enough_for_21 = device.available_bytes = plan_within_memory(resnet50(21), device).total_bytes();
  EXPECT_NO_THROW(plan_within_memory(resnet50(21), device));
  const auto refusal = [&](int64_t batch, int64_t bytes) {
    device.available_bytes = bytes;
    return refusal_of([&] { plan_within_memory(resnet50(batch), device); });
  };
  EXPECT_THAT(refusal(21, enough_for_21 - 1), HasSubstr("--batch_size=20."));
  EXPECT_THAT(refusal(1'000'000'000, enough_for_21), HasSubstr("--batch_size=21."));
  EXPECT_THAT(refusal(8, 1 << 20), HasSubstr("No batch size fits"));
}

TEST(Plan, ARefusalOffersRecomputationOnlyIfThatFits) {
  Config lean = resnet50(32);
  lean.step.recomputes = true;
  Device device(lean, {});
  device.available_bytes = int64_t{1} << 40;
  const Plan plain = plan_within_memory(resnet50(32), device), recomputed = plan_within_memory(lean, device);
  EXPECT_LT(recomputed.workspace_bytes(), 0.4 * plain.workspace_bytes());
  const auto refusal = [&](int64_t bytes) {
    device.available_bytes = bytes;
    return refusal_of([&] { plan_within_memory(resnet50(32), device); });
  };
  EXPECT_THAT(refusal(recomputed.total_bytes()), HasSubstr("With --recompute, batch size 32 fits"));
  EXPECT_THAT(refusal(recomputed.total_bytes() - 1), testing::Not(HasSubstr("--recompute")));
}

TEST(Plan, GradientsLieInTheOrderThatTheyAreFinishedAndTheUpdateComesLast) {
  const Plan plan = make_plan(resnet50(2).plan_options(), *make_cpu_backend(KernelSet::kTuned), {});
  const Graph& graph = plan.graphs.at(Phase::kTraining);
  int64_t finished = -1;
  for (const Node& node : graph.nodes()) {
    const int64_t before = finished;
    for (const Value output : node.outputs) {
      if (!graph.name(output).ends_with("/gradient")) continue;
      const int64_t offset = plan.store.at(graph.name(output)).offset;
      EXPECT_GT(offset, before) << graph.name(output);
      finished = std::max(finished, offset);
    }
  }
  EXPECT_EQ(finished, plan.store.at("conv1/kernel/gradient").offset);
  EXPECT_EQ(plan.programs.at(Phase::kTraining).launches.back().label, "ApplyGradientDescent");
}

TEST(Plan, FusionLeavesNoReluInResNet) {
  const auto count_relus = [](KernelSet kernels) {
    const Plan plan = make_plan(resnet50(2).plan_options(), *make_cpu_backend(kernels), {});
    return std::ranges::count_if(plan.programs.at(Phase::kTraining).launches,
                                 [](const Launch& launch) { return launch.label.starts_with("Relu"); });
  };
  EXPECT_EQ(count_relus(KernelSet::kLibrary), 2 * 49);
  EXPECT_EQ(count_relus(KernelSet::kTuned), 0);
}

TEST(Plan, InferenceHasNoBatchNormLeftAndNoWorkOnWeights) {
  Config config = resnet50(2);
  config.mode = Mode::kForwardOnly;
  const Program program =
      make_plan(config.plan_options(), *make_cpu_backend(KernelSet::kTuned), {}).programs.at(Phase::kInference);
  for (const Launch& launch : std::span(program.launches).subspan(program.prologue)) {
    EXPECT_THAT(launch.label,
                testing::Not(testing::AnyOf(HasSubstr("BatchNorm"), HasSubstr("Relu"), HasSubstr("Reorder"))));
  }
}

TEST(Efficiency, NamesWhereMostOfTheTimeWent) {
  const Address kilobyte{Address::Space::kWorkspace, 0, 1000};
  const Program program{{{.flops = 100'000, .inputs = {kilobyte}}, {.flops = 0, .inputs = {kilobyte}}}};
  const auto judge = [&](double computing, double moving, double waiting) {
    return judge_efficiency(program, std::array{computing, moving}, {1, computing + moving + waiting, waiting},
                            {20'000});
  };
  EXPECT_EQ(judge(5, 2, 3).bottleneck, "compute");
  EXPECT_EQ(judge(2, 5, 3).bottleneck, "memory");
  EXPECT_EQ(judge(3, 3, 4).bottleneck, "input");
  EXPECT_EQ(judge(5, 2, 3).fraction_of_peak, 0.5);
}

}  // namespace
}  // namespace cnnbench
