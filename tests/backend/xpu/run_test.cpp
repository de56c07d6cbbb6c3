#include "backend/platform.h"
#include "check/trials.h"
#include "support/jobs.h"

// The Intel back end on oneDNN's CPU engine. model_test.cpp holds it to the known values.
namespace cnnbench {
namespace {

Outcome on_cpu_engine(const std::string& flags) { return Process(flags, "CNNBENCH_XPU_ON_CPU=1").finish(); }

// The pictures are small because among millions of activations, rounding tips some ReLU or some pool's maximum.
TEST(Xpu, TwoRanksTrainAndEvaluateAsTheCpuDoes) {
  const TemporaryFolder cpu, xpu;
  const std::string flags = fmt::format(
      "launch -np 2 --model=alexnet --data_name=cifar10 --data_dir={} --image_size=8 --batch_size=2 "
      "--optimizer=momentum --init_learning_rate=0.01 --num_warmup_batches=0 --num_batches=3 "
      "--eval_during_training_every_n_steps=2 --gradient_accumulation_steps=2 ",
      fixture("folders/clean").string());
  const Outcome expected =
      Process(flags + "--device=cpu --kernels=reference --train_dir=" + cpu.path().string()).finish();
  const Outcome outcome = on_cpu_engine(flags + "--device=xpu --train_dir=" + xpu.path().string());
  EXPECT_THAT(outcome.out, HasSubstr("['horovod/xpu:0', 'horovod/xpu:1']")) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr(expected.out.substr(expected.out.rfind("Accuracy @ 1"), 44)));
  EXPECT_LT(largest_difference(cpu / "model.ckpt-3.safetensors", xpu / "model.ckpt-3.safetensors"), 1e-5);
}

TEST(Xpu, TwoTilesSendGradientsInFp16WithoutHarmToTheWeights) {
  const TemporaryFolder folder;
  const auto train = [&](const char* name, const char* more) {
    const std::string flags =
        "--device=xpu --num_gpus=2 --variable_update=replicated --use_fp16 --model=lenet --image_size=12 "
        "--batch_size=2 "
        "--init_learning_rate=1e-6 --num_warmup_batches=0 --num_batches=2";
    const Outcome outcome =
        Process(fmt::format("{} {} --train_dir={}", flags, more, (folder / name).string()), "CNNBENCH_XPU_ON_CPU=2")
            .finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return folder / name / "model.ckpt-2.safetensors";
  };
  EXPECT_LT(largest_difference(train("compact", ""), train("whole", "--nocompact_gradient_transfer")), 1e-4);
}

TEST(Xpu, PassesCheck) {
  const Outcome outcome = on_cpu_engine("check --device=xpu --model=lenet");
  EXPECT_THAT(outcome.out, HasSubstr("XPU 0"));
  EXPECT_EQ(outcome.status, 0) << outcome.out;
}

TEST(Xpu, SaysHowToGetAGpuEngine) {
  const Outcome outcome = run_program("--device=xpu");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("-DONEDNN_GPU_RUNTIME=OCL"));
}

}  // namespace
}  // namespace cnnbench
