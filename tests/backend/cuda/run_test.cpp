#include <csignal>

#include "base/file.h"
#include "support/gpus.h"
#include "support/jobs.h"

// The program as users run it, on the emulated GPU.
namespace cnnbench {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Not;

// Other tests of the whole program hide the host's GPUs, as they compare with the CPU's results.
TEST(RealGpu, TrainsOnRealDataAndResumesToTheSameBits) {
  if (real_gpu() == nullptr) GTEST_SKIP() << "there is no GPU";
  const TemporaryFolder folder;
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const auto train = [&](const char* name, int steps) {
    const Outcome outcome =
        Process(
            fmt::format("--device=gpu --model=resnet20 --data_name=cifar10 --batch_size=8 --use_fp16 --data_dir='{}' "
                        "--num_warmup_batches=0 --num_batches={} --train_dir='{}'",
                        fixture("folders/clean").string(), steps, (folder / name).string()),
            visible ? fmt::format("CUDA_VISIBLE_DEVICES={}", visible) : "env -u CUDA_VISIBLE_DEVICES")
            .finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return folder / name / "model.ckpt-6.safetensors";
  };
  train("resumed", 3);
  EXPECT_EQ(largest_difference(train("whole", 6), train("resumed", 6)), 0);
}

class GpuRuns : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_EMULATOR(); }

  static std::string on_gpu(const std::string& flags) {
    return fmt::format("{} --nvidia_libraries='{}'", flags, kEmulator);
  }
  static Outcome with(const std::string& environment, const std::string& flags) {
    return shell(fmt::format("{} '{}' {}", environment, PROGRAM, on_gpu(flags)));
  }
  static std::string small_run(const std::string& more) {
    return fmt::format(
        "--model=resnet20 --data_name=cifar10 --image_size=8 --batch_size=5 --optimizer=momentum --distortions "
        "--num_warmup_batches=0 --data_dir='{}' {}",
        fixture("folders/bad_images").string(), more);
  }

  TemporaryFolder folder;
};

TEST_F(GpuRuns, AGpuIsTheDefaultAndTheLogSaysSo) {
  const std::string flags = "--model=lenet --batch_size=2 --num_batches=2 --num_warmup_batches=1 --kernels=library";
  const Outcome outcome = with("", flags + " --result_file=" + (folder / "run.json").string());
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("Devices:     ['/gpu:0']"), HasSubstr("Precision:   tf32"),
                                 HasSubstr("Emulated H100, cuDNN 9."), HasSubstr("total images/sec: ")));
  EXPECT_EQ(outcome.err, "");
  const auto record = nlohmann::json::parse(read_file(folder / "run.json"));
  EXPECT_EQ(record["config"]["device"], "gpu");
  EXPECT_EQ(record["system"]["fp32_convolutions"], "tf32");
  EXPECT_GT(record["efficiency"]["fraction_of_peak"], 0);
  EXPECT_GT(record["memory"]["peak_bytes"], 0);
  EXPECT_THAT(with("", flags + " --device=cpu").out, AllOf(HasSubstr("['/cpu:0']"), HasSubstr("Precision:   fp32")));
}

TEST_F(GpuRuns, RecomputationChangesNoLoss) {
  const auto last_loss = [&](const char* more) {
    return record_of(on_gpu(
        small_run(fmt::format("--num_batches=3 --precision=fp16 --kernels=library {}", more))))["steps"][2]["loss"];
  };
  EXPECT_EQ(last_loss("--recompute"), last_loss(""));
}

// The pictures are rounded to bytes on their way, and nothing else differs.
TEST_F(GpuRuns, RealDataGivesTheLossesAndAccuracyOfTheCpu) {
  const std::string flags = small_run(
      "--num_batches=4 --precision=fp32 --kernels=library --init_learning_rate=0.0001 "
      "--eval_during_training_every_n_steps=2 --eval_batch_size=4");
  auto gpu = record_of(on_gpu(flags));
  const auto cpu = record_of(flags + " --device=cpu");
  for (const int number : {0, 1}) {
    const double loss = cpu["evaluations"][number]["loss"];
    EXPECT_NEAR(std::exchange(gpu["evaluations"][number]["loss"], loss), loss, 0.02);
  }
  for (int step = 0; step < 4; ++step)
    EXPECT_NEAR(gpu["steps"][step]["loss"], cpu["steps"][step]["loss"], 0.02) << step;
  EXPECT_EQ(gpu["evaluations"], cpu["evaluations"]);
  EXPECT_EQ(gpu["skipped_examples"], cpu["skipped_examples"]);
}

TEST_F(GpuRuns, ATunedFp16RunResumesToTheSameBitsAndOpensOnTheCpu) {
  const auto train = [&](const char* name, int steps) {
    return record_of(
        on_gpu(small_run(fmt::format("--use_fp16 --fp16_enable_auto_loss_scale --num_batches={} --train_dir='{}'",
                                     steps, (folder / name).string()))));
  };
  train("whole", 4);
  train("resumed", 2);
  train("resumed", 4);
  const std::string whole = read_file(folder / "whole/model.ckpt-4.safetensors");
  EXPECT_TRUE(whole == read_file(folder / "resumed/model.ckpt-4.safetensors"));
  EXPECT_THAT(whole, HasSubstr("Gradient sums; cnnbench::ConvolutionGradInput")) << "the tuner weighed the chains";
  const std::string evaluate =
      fmt::format("--eval --device=cpu --eval_dir='{0}/events' --train_dir='{0}/whole'", folder.path().string());
  EXPECT_EQ(record_of(small_run(evaluate))["evaluations"][0]["step"], 4);
}

TEST_F(GpuRuns, WhatDoesNotFitIsRefusedWithTheLargestBatchThatDoes) {
  const auto plan = [](int64_t batch) {
    return with("EMULATED_GPU_BYTES=4000000000",
                fmt::format("--model=alexnet --use_fp16 --dry_run --batch_size={}", batch));
  };
  for (const int64_t batch : {4096, 1'000'000}) {
    const Outcome refused = plan(batch);
    EXPECT_EQ(refused.status, 1);
    ASSERT_THAT(refused.err,
                ContainsRegex("OOM when allocating tensors: alexnet at batch size .* only 3.73 GiB .*--batch_size="));
    const int64_t largest = std::stoll(refused.err.substr(refused.err.rfind('=') + 1));
    EXPECT_EQ(plan(largest).status, 0);
    EXPECT_EQ(plan(largest + 1).status, 1);
  }
}

TEST_F(GpuRuns, WhatIsMissingIsNamed) {
  for (const auto& [gpu, cause] : {std::pair{"none", "The driver shows no GPU"},
                                   {"'old driver'", "driver is for CUDA 12.4"},
                                   {"V100", "compute capability 7.0"}}) {
    const Outcome refused = with(fmt::format("EMULATED_GPU={}", gpu), "--device=gpu");
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr(cause));
    EXPECT_THAT(with(fmt::format("EMULATED_GPU={}", gpu), "info --device=gpu").out,
                AllOf(HasSubstr("0 usable"), HasSubstr(cause)));
  }
  EXPECT_THAT(with("EMULATED_GPU=none", "--dry_run").out, HasSubstr("['/cpu:0']"));
}

TEST_F(GpuRuns, AnOldCardDoesNotHideTheOthers) {
  const Outcome outcome = with("EMULATED_GPUS=2 EMULATED_GPU=V100,A100", "--model=lenet --dry_run");
  EXPECT_THAT(outcome.out, HasSubstr("Emulated A100"));
  EXPECT_THAT(outcome.err, HasSubstr("GPU 0 (Emulated V100) has compute capability 7.0"));
}

TEST_F(GpuRuns, AFailureInMeasuringTheCeilingsCostsNoResult) {
  const std::string flags =
      "--model=lenet --batch_size=2 --num_batches=1 --num_warmup_batches=0 --kernels=library "
      "--result_file=" +
      (folder / "run.json").string();
  const auto rate = [&] { return nlohmann::json::parse(read_file(folder / "run.json"))["images_per_sec"]; };
  EXPECT_NE(with("EMULATED_FAULT=killed_by_large_buffer", flags).status, 0);
  EXPECT_GT(rate(), 0);
  std::filesystem::remove(folder / "run.json");
  const Outcome outcome = with("EMULATED_FAULT=no_large_buffer", flags);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("total images/sec"));
  EXPECT_GT(rate(), 0);
}

class EachCard : public GpuRuns, public testing::WithParamInterface<const char*> {};

TEST_P(EachCard, CheckSkipsTheFusionsThatItLacks) {
  const Outcome outcome = with(fmt::format("EMULATED_GPU={}", GetParam()), "check --device=gpu --model=lenet");
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_THAT(outcome.out, ContainsRegex("checks passed, in .* s.\n[0-9]{2,3} more were skipped"));
}

INSTANTIATE_TEST_SUITE_P(All, EachCard, testing::Values("T4", "RTX3090", "RTX4090", "B200", "RTX5090"),
                         [](const auto& test) { return test.param; });

TEST_F(GpuRuns, AT4RunsFp32AndFp16AndRefusesTheRest) {
  const auto plan = [](const char* more) {
    return with("EMULATED_GPU=T4", fmt::format("--model=lenet --dry_run {}", more));
  };
  EXPECT_THAT(plan("").out, HasSubstr("Precision:   fp32\n"));
  EXPECT_THAT(plan("--use_fp16").out, HasSubstr("Precision:   fp16\n"));
  EXPECT_THAT(plan("--precision=bf16").err, HasSubstr("is too old for bf16"));
  EXPECT_THAT(plan("--precision=tf32").err, HasSubstr("is too old for tf32"));
}

TEST_F(GpuRuns, ASteadyStepMakesNoBlockingCall) {
  const bool has_nccl = std::filesystem::exists(std::filesystem::path(kEmulator) / "libnccl.so.2");
  for (const int gpus : {1, has_nccl ? 2 : 1}) {
    const auto calls_in = [&](int steps, const char* more = "") {
      const std::string file = (folder / "tally").string();
      const Outcome outcome =
          with(fmt::format("EMULATED_GPUS={} EMULATED_GPU_BYTES=700000000 EMULATED_TALLY='{}'", gpus, file),
               small_run(fmt::format("--kernels=library --use_fp16 --fp16_enable_auto_loss_scale --display_every=1 "
                                     "--num_gpus={} --num_batches={} {}",
                                     gpus, steps, more)));
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      return std::stoi(read_file(file));
    };
    calls_in(1);  // This fills the cache of ceilings.
    const int in_few_steps = calls_in(4);
    EXPECT_EQ(calls_in(12), in_few_steps) << gpus;
    EXPECT_GT(calls_in(12, "--forward_only"), calls_in(4, "--forward_only")) << "these wait for each batch";
  }
}

// A summary after each step keeps the host from running ahead.
TEST_F(GpuRuns, RunningAheadChangesNoResultAndNoCheckpoint) {
  const auto train = [&](const char* name, const char* more) {
    auto record = record_of(on_gpu(small_run(fmt::format(
        "--kernels=library --use_fp16 --fp16_enable_auto_loss_scale --fp16_loss_scale=1000000 --num_batches=14 "
        "--piecewise_learning_rate_schedule='0.01;1;0.001;2;0.0001' --save_model_steps=5 "
        "--eval_during_training_every_n_steps=8 "
        "--eval_batch_size=4 --train_dir='{}' {}",
        (folder / name).string(), more))));
    nlohmann::json results{record["evaluations"], record["skipped_examples"]};
    for (const auto& step : record["steps"]) results.push_back({step["step"], step["loss"], step["learning_rate"]});
    return results;
  };
  EXPECT_EQ(train("ahead", ""), train("in_turn", "--summary_verbosity=1 --save_summaries_steps=1"));
  for (const char* file : {"model.ckpt-5.safetensors", "model.ckpt-10.safetensors", "model.ckpt-14.safetensors"})
    EXPECT_EQ(largest_difference(folder / "ahead" / file, folder / "in_turn" / file), 0) << file;
}

TEST_F(GpuRuns, ASignalSavesExactlyTheStepsThatTheCheckpointNames) {
  const auto flags = [&](const char* name, int64_t steps) {
    return on_gpu(small_run(
        fmt::format("--kernels=library --display_every=1 --init_learning_rate=0.001 --num_batches={} --train_dir='{}'",
                    steps, (folder / name).string())));
  };
  Process run(flags("stopped", 100000));
  run.await_output("3\timages/sec");
  run.send(SIGTERM);
  const std::string notice = run.finish().err, mark = "saved at step ";
  ASSERT_THAT(notice, HasSubstr(mark));
  const int64_t step = std::stoll(notice.substr(notice.find(mark) + mark.size()));
  ASSERT_EQ(run_program(flags("whole", step)).status, 0);
  const std::string file = fmt::format("model.ckpt-{}.safetensors", step);
  EXPECT_EQ(largest_difference(folder / "stopped" / file, folder / "whole" / file), 0);
}

TEST_F(GpuRuns, CheckTellsEachResultAsItComes) {
  Process check(on_gpu("check --device=gpu"));
  check.await_error("GPU 0, Kernels in fp32: ok");
  EXPECT_TRUE(check.is_running());
}

TEST_F(GpuRuns, InfoMeasuresEachDevice) {
  const Outcome outcome = with("", "info --out=" + (folder / "profile.json").string());
  EXPECT_THAT(outcome.out,
              ContainsRegex("CPU: .*Bandwidth: +[0-9.]+ GB/s.*fp32: +[0-9.]+ [GT]FLOP/s.*1 usable GPU.*cuDNN: +9.*"
                            "GPU 0: +Emulated H100.*Bandwidth.*fp32.*tf32.*bf16.*fp16: +[0-9.]+ GFLOP/s"));
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "profile.json"))["multiProcessorCount"], 132);
}

TEST_F(GpuRuns, CheckPassesOnEveryDevice) {
  const Outcome outcome = with("", "check --model=lenet");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("Check +CPU +GPU 0\nKernels in fp32 +ok +ok\nlenet in fp32 +ok +ok\n"),
                                 ContainsRegex("Kernels in tf32 +- +ok\n"), Not(HasSubstr("FAILED"))));
}

TEST_F(GpuRuns, CheckNamesAWrongResultAndGoesOnAfterACrash) {
  const Outcome outcome = with("EMULATED_FAULT=wrong,crash", "check --device=gpu --model=resnet20");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("GPU 0, Kernels in fp32, conv_depthwise: it crashed"),
                                 HasSubstr("GPU 0, Kernels in fp16, conv_pointwise_strided: "),
                                 HasSubstr("GPU 0, resnet20 (cifar10) in fp32, a step: "), Not(HasSubstr("conv_3x3"))));
}

TEST(Gpus, TheProgramRunsWithNoneAndSaysWhy) {
  EXPECT_THAT(run_program("--device=gpu").err, ContainsRegex("no GPU can be used.*(driver|missing)"));
  EXPECT_THAT(run_program("info --device=gpu").out, HasSubstr("0 usable GPUs"));
  EXPECT_THAT(run_program("--nvidia_libraries=/no/such/folder").err, HasSubstr("is not a folder"));
}

TEST(Gpus, TheLibrariesOfWheelsAreFoundInSitePackages) {
  const TemporaryFolder packages;
  write_file(packages / "nvidia/cudnn/lib/libcudnn.so.9", "not a library");
  EXPECT_THAT(run_program("info --device=gpu --nvidia_libraries=" + packages.path().string()).out,
              HasSubstr("cuDNN 9 is missing (" + (packages / "nvidia/cudnn/lib/libcudnn.so.9").string()));
}

}  // namespace
}  // namespace cnnbench
