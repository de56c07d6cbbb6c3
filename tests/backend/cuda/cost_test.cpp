#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "base/file.h"
#include "support/files.h"
#include "support/gpus.h"
#include "support/process.h"

// What a step costs on a GPU, as far as that can be counted without one.
namespace cnnbench {
namespace {

Outcome plan(const std::string& flags) { return shell(fmt::format("'{}/plan' {}", kEmulator, flags)); }

double gigabytes_of(const char* model, const char* precision) {
  const Outcome outcome = plan(fmt::format("--plan=H100 --model={} --batch_size=256 --precision={}", model, precision));
  double gigabytes = 0;
  EXPECT_TRUE(RE2::PartialMatch(outcome.out, "\ntotal: ([0-9.]+) GB\n$", &gigabytes)) << outcome.out << outcome.err;
  return gigabytes;
}

TEST(GpuCosts, AStepStaysWithinItsMemoryTraffic) {
  EXPECT_LE(gigabytes_of("resnet50_v1.5", "fp16"), 69);
  EXPECT_LE(gigabytes_of("resnet50_v1.5", "bf16"), 85);
  EXPECT_LE(gigabytes_of("efficientnet_b0", "bf16"), 43);
  EXPECT_LE(gigabytes_of("convnext_tiny", "bf16"), 84);
  EXPECT_LE(gigabytes_of("vit_small_patch16_224", "bf16"), 52);
}

// The statistics take one pass. The gradient reads x and dy twice, and writes dx.
TEST(GpuCosts, ThePlanCountsEachPassOfABatchNorm) {
  const std::string table = plan("--plan=H100 --model=mobilenet --fusions=none").out;
  const auto gigabytes_in = [&](const std::string& op) {
    double gigabytes = 0;
    EXPECT_TRUE(RE2::PartialMatch(table, "\n" + op + " +([0-9.]+) ", &gigabytes)) << table;
    return gigabytes;
  };
  EXPECT_NEAR(gigabytes_in("FusedBatchNormGradV3") / gigabytes_in("Moments"), 5, 0.01);
  EXPECT_THAT(table, testing::ContainsRegex("\nAll +[0-9.]+ +[0-9.]+ +[0-9]+ +1\n")) << "the host waits once";
}

TEST(GpuCosts, ThePlanNamesWhatItCannotCount) {
  EXPECT_THAT(plan("--plan=H200").err, HasSubstr("Choose from A100, B200, H100, "));
  EXPECT_THAT(plan("--plan=T4 --precision=bf16").err, HasSubstr("the T4 has no --precision=bf16"));
  EXPECT_THAT(plan("--plan=H100 --batch_size=many").err, HasSubstr("--batch_size must be"));
}

// A GPU divides with a subroutine, whose name the machine code lists. A spill would have failed the build.
TEST(GpuCosts, PoolingAndBatchNormHaveNo64BitDivision) {
  std::set<std::string> divisions;
  for (const std::string_view file : absl::StrSplit(NORM_KERNELS, ':')) {
    const std::string code = read_file(file);
    const RE2 subroutine(R"((__cuda_sm\w\w_(?:div|rem)_\w+))", RE2::Latin1);
    std::string_view rest = code;
    for (std::string name; RE2::FindAndConsume(&rest, subroutine, &name);) divisions.insert(name);
  }
  EXPECT_THAT(divisions, testing::Contains(HasSubstr("f32"))) << "the names must be readable";
  EXPECT_THAT(divisions, testing::Each(testing::Not(HasSubstr("64"))));
}

}  // namespace
}  // namespace cnnbench
