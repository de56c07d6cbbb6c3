#include "backend/platform.h"
#include "check/trials.h"
#include "support/files.h"

namespace cnnbench {
namespace {

// It runs on oneDNN's CPU engine. Most ops decompose there, so this also tests their rules.
TEST(Xpu, RunsEveryOpOfAnUnfusedStep) {
  setenv("CNNBENCH_XPU_ON_CPU", "1", 1);
  const auto backend = find_intel_gpus().platform->open({});
  unsetenv("CNNBENCH_XPU_ON_CPU");
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    for (const Trial& trial : kernel_trials({.dtype = dtype, .fused = false})) {
      if (trial.is_optional) continue;  // These are in int8, which GPUs refuse.
      EXPECT_EQ(fault_in(*backend, trial), std::nullopt) << trial.name << " in " << name_of(dtype);
      StoreMap map;
      for (const Launch& launch : compile(trial.graph, *backend, {}, map).launches) {
        if (launch.label == "Dropout" || launch.label == "UpdateLossScale") continue;
        EXPECT_THAT(launch.kernel.name, testing::AnyOf(testing::StartsWith("oneDNN"), "decomposed")) << trial.name;
      }
    }
  }
}

}  // namespace
}  // namespace cnnbench
