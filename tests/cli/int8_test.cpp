#include <gmock/gmock.h>

#include "base/file.h"
#include "support/gpus.h"
#include "support/jobs.h"
#include "support/onnx_text.h"

// --precision=int8 and `cnnbench quantize`. tests/onnx runs their files in ONNX Runtime.
namespace cnnbench {
namespace {

using testing::HasSubstr;

class Int8 : public testing::Test {
 protected:
  Int8() { write_file(floats, onnx_file(kSmallClassifier)); }

  Outcome quantize(const std::string& more = "") const {
    return run_program(fmt::format("quantize --train_dir={} --out={} {} {}", run, int8, data, more));
  }
  void train() const {
    const Outcome outcome = run_program(
        fmt::format("--model={} --train_dir={} {} --mean=0.5 --std=0.25 --num_batches=5", floats, run, data));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  TemporaryFolder folder;
  const std::string floats = folder / "floats.onnx", int8 = folder / "int8.onnx", run = folder / "run";
  const std::string data = fmt::format("--data_dir={} --batch_size=2", fixture("folders/clean").string());
};

TEST_F(Int8, ABenchmarkSaysHowMuchRunsInInt8) {
  const std::string task = "--model=resnet20 --data_name=cifar10 --precision=int8 --batch_size=2 --num_batches=2";
  const Outcome outcome = run_program(task + " --forward_only");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("In int8:     19 of 20 layers"));

  const Outcome training = run_program(task);
  EXPECT_EQ(training.status, 1);
  EXPECT_THAT(training.err, HasSubstr("--forward_only"));
}

TEST_F(Int8, AQuantizedFileCarriesItsPreprocessingAndClasses) {
  train();
  const Outcome outcome = quantize();
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const nlohmann::json record = record_of(fmt::format("--eval --model={} {}", int8, data));
  const double top_1 = record["evaluations"][0]["top_1"];
  EXPECT_THAT(outcome.out, HasSubstr(fmt::format("{:.2f}%   ", 100 * top_1)));
  for (const char* row : {"Size", "Images a second", "Agreement"}) EXPECT_THAT(outcome.out, HasSubstr(row));

  const Outcome again = run_program(fmt::format("quantize --model={} --out={} {}", int8, floats, data));
  EXPECT_THAT(again.err, HasSubstr("is in int8 already"));
}

TEST_F(Int8, TheSameInputGivesTheSameFile) {
  train();
  ASSERT_EQ(quantize().status, 0);
  std::filesystem::rename(int8, floats);
  ASSERT_EQ(quantize().status, 0);
  EXPECT_EQ(shell(fmt::format("cmp {} {}", int8, floats)).status, 0);
}

TEST_F(Int8, ALimitThatNoLayerMeetsWritesNothing) {
  train();
  const Outcome outcome = quantize("--max_accuracy_loss=0");
  EXPECT_THAT(outcome.err, HasSubstr("--max_accuracy_loss"));
  EXPECT_FALSE(std::filesystem::exists(int8));
}

TEST_F(Int8, AGpuRefusesIt) {
  SKIP_WITHOUT_EMULATOR();
  const Outcome outcome = run_program(
      fmt::format("--model={} --precision=int8 --forward_only --device=gpu --nvidia_libraries={}", floats, kEmulator));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("int8"));
}

}  // namespace
}  // namespace cnnbench
