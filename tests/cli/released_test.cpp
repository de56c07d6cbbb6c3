#include <absl/strings/str_split.h>

#include "base/file.h"
#include "cli/flags.h"
#include "formats/safetensors.h"
#include "support/jobs.h"

// What earlier releases wrote must still open. fixtures/released has a folder for each release, named by its commit.
namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;

class Released : public testing::TestWithParam<const char*> {
 protected:
  Released() { fs::copy(fixture("released") / GetParam(), folder.path(), fs::copy_options::recursive); }

  Outcome run(const std::string& arguments, const std::string& variables = "") const {
    Outcome outcome =
        shell(fmt::format("cd '{}' && {} '{}' {}", folder.path().string(), variables, PROGRAM, arguments));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  TemporaryFolder folder;
};

TEST_P(Released, TheCheckpointGivesItsLogits) {
  const std::vector<float> expected = SafetensorsFile(folder / "logits.safetensors").read_floats("logits");
  for (const char* kernels : {"library", "tuned"}) {
    run(
        fmt::format("--eval --model=resnet20 --data_name=cifar10 --data_dir=records --train_dir=run --eval_dir=events "
                    "--logits_file=now --batch_size=4 --kernels={}",
                    kernels));
    EXPECT_THAT(SafetensorsFile(folder / "now").read_floats("logits"),
                testing::Pointwise(testing::FloatNear(1e-4F), expected));
  }
}

// The release itself gives these losses for the two steps that follow.
TEST_P(Released, TheCheckpointResumesOnItsConvertedData) {
  const Outcome outcome =
      run("--model=resnet20 --data_name=cifar10 --data_dir=records --train_dir=run --optimizer=momentum --batch_size=4 "
          "--num_batches=32 --num_warmup_batches=0 --init_learning_rate=0.01 --kernels=reference --result_file=now");
  EXPECT_EQ(outcome.err, "");
  const auto steps = nlohmann::json::parse(read_file(folder / "now"))["steps"];
  EXPECT_EQ(steps[0]["step"], 31);
  EXPECT_NEAR(steps[0]["loss"], 0.22694, 1e-4);
  EXPECT_NEAR(steps[1]["loss"], 0.02122, 1e-4);
}

TEST_P(Released, TheRecordTheSuiteAndTheAcceptanceAreReportedOn) {
  const std::pair<const char*, const char*> kInputs[] = {
      {"record.json", "resnet20, batch 4 runs at"}, {"suite", "trivial, batch 4"}, {"accept", "cpu:1"}};
  for (const auto& [input, text] : kInputs) {
    run(fmt::format("report {} --out=page.html", input));
    EXPECT_THAT(read_file(folder / "page.html"), HasSubstr(text));
    EXPECT_THAT(run(fmt::format("compare {0} {0} --fail_below=0.97", input)).out,
                AllOf(HasSubstr("1.00x the speed"), HasSubstr("Passed")));
  }
}

TEST_P(Released, TheSuiteHasNothingLeftToDo) {
  const char* flags = "--model=trivial --batch_size=2,4 --image_size=16 --num_batches=3 --num_intra_threads=1";
  EXPECT_THAT(run(fmt::format("suite --out=suite --repeats=2 {}", flags), "env -i OMP_WAIT_POLICY=passive").out,
              HasSubstr("0 runs to do"));
}

TEST_P(Released, EveryFlagIsStillKnown) {
  const std::vector<std::string> names = absl::StrSplit(read_file(folder / "flags.txt"), '\n', absl::SkipEmpty());
  EXPECT_GT(names.size(), 180U);
  for (const std::string& name : names) EXPECT_NO_THROW(split_flags(std::array{name + "=1"})) << name;
}

INSTANTIATE_TEST_SUITE_P(All, Released, testing::Values("802fe32"), [](const auto& test) { return test.param; });

}  // namespace
}  // namespace cnnbench
