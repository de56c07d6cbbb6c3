#include <csignal>

#include "base/file.h"
#include "formats/safetensors.h"
#include "support/gpus.h"
#include "support/jobs.h"

// Every way to split a run gives the same result.
namespace cnnbench {
namespace {

using testing::AllOf;
using testing::Not;

// A mode, and a split into processes and devices. Without workers it is one process, or with `ranks` MPI's.
struct JobSplit {
  const char* mode;
  int devices = 1;
  int ranks = 0;
  int workers = 0;
  int servers = 0;

  int replicas() const { return devices * std::max({ranks, workers, 1}); }
};

class Modes : public testing::Test {
 protected:
  static Outcome run_split(const JobSplit& split, const std::string& more) {
    const std::string flags = fmt::format("--variable_update={} --num_gpus={} {}", split.mode, split.devices, more);
    if (split.workers > 0) return run_cluster(split.servers, split.workers, flags);
    if (split.ranks > 0) return run_ranks(split.ranks, flags);
    Outcome outcome = run_program(flags);
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    return outcome;
  }

  static std::string on(const char* data, int batch) {
    return fmt::format(" --data_dir='{}' --batch_size={} --num_warmup_batches=0 ", fixture(data).string(), batch);
  }
  // One has batch norm, and the other none.
  static std::string resnet(int batch) {
    return "--model=resnet20 --data_name=cifar10 --image_size=8 --distortions --optimizer=momentum "
           "--kernels=reference" +
           on("folders/clean", batch);
  }
  static std::string lenet(int batch) {
    return "--model=lenet --image_size=12 --optimizer=momentum --init_learning_rate=0.01 --kernels=reference" +
           on("folders/bad_images", batch);
  }

  // The last checkpoint, in a new folder unless one is named.
  std::filesystem::path train(const JobSplit& split, int steps, const std::string& flags, std::string name = "") {
    if (name.empty()) name = std::to_string(runs_++);
    last =
        run_split(split, fmt::format("{} --num_batches={} --train_dir='{}'", flags, steps, (folder / name).string()));
    return folder / fmt::format("{}/model.ckpt-{}.safetensors", name, steps);
  }

  nlohmann::json record_of_split(const JobSplit& split, const std::string& flags) {
    last = run_split(split, flags + " --result_file=" + (folder / "run.json").string());
    return nlohmann::json::parse(read_file(folder / "run.json"));
  }

  TemporaryFolder folder;
  Outcome last;

 private:
  int runs_ = 0;
};

const JobSplit kAlone{"parameter_server"};
const JobSplit kSplitsInFour[] = {{"parameter_server", 4},
                                  {"replicated", 4},
                                  {.mode = "horovod", .ranks = 4},
                                  {"parameter_server", 2, 0, 2, 3},
                                  {"distributed_replicated", 1, 0, 4, 1},
                                  {"collective_all_reduce", 2, 0, 2},
                                  {"distributed_all_reduce", 1, 0, 4}};

TEST_F(Modes, EverySplitTakesTheStepOfOneDevice) {
  const auto expected = train(kAlone, 1, lenet(12));
  EXPECT_GT(largest_difference(expected, train(kAlone, 1, lenet(3))), 1e-2) << "a share alone is not the batch";
  for (const JobSplit& split : kSplitsInFour)
    EXPECT_LT(largest_difference(expected, train(split, 1, lenet(3))), 1e-5) << split.mode;
  EXPECT_LT(largest_difference(expected, train({.mode = "horovod", .ranks = 3}, 1, lenet(4))), 1e-5);
  EXPECT_LT(largest_difference(expected, train({"parameter_server", 1, 0, 1, 1}, 1, lenet(12))), 1e-5);
}

TEST_F(Modes, AllAgreeAfterFiveStepsWithBatchNorm) {
  const std::string flags = resnet(4) + "--init_learning_rate=0.001";
  const auto expected = train({"parameter_server", 2}, 5, flags);
  for (const JobSplit& split : std::vector<JobSplit>{{"replicated", 2},
                                                     {.mode = "horovod", .ranks = 2},
                                                     {"parameter_server", 1, 0, 2, 2},
                                                     {"distributed_replicated", 1, 0, 2, 1},
                                                     {"collective_all_reduce", 1, 0, 2},
                                                     {"distributed_all_reduce", 1, 0, 2}}) {
    EXPECT_LT(largest_difference(expected, train(split, 5, flags)), 1e-5) << split.mode;
  }
}

TEST_F(Modes, AccumulatedBatchesTakeTheStepOfAsManyReplicas) {
  const std::string flags = resnet(4) + "--init_learning_rate=0.001 --gradient_accumulation_steps=";
  const auto replicas = train({"parameter_server", 4}, 3, flags + "1"), parts = train(kAlone, 3, flags + "4");
  EXPECT_THAT(last.out, HasSubstr("Batch size:  16 global"));
  EXPECT_LT(largest_difference(replicas, parts), 1e-5);
  EXPECT_LT(largest_difference(replicas, train({.mode = "horovod", .ranks = 2}, 3, flags + "2")), 1e-5);
  const char* statistic = "conv1/moving_variance";
  EXPECT_THAT(SafetensorsFile(parts).read_floats(statistic),
              testing::Pointwise(testing::FloatNear(1e-5), SafetensorsFile(replicas).read_floats(statistic)));
  train(kAlone, 1, flags + "4", "resumed");
  EXPECT_EQ(read_file(train(kAlone, 3, flags + "4", "resumed")), read_file(parts));
}

TEST_F(Modes, AllAgreeWithTheFineTuningFlags) {
  const std::string more =
      "--init_learning_rate=0.002 --freeze=conv1 --backbone_rate_factor=0.5 --num_last_layer_epochs=0.5 "
      "--crop_area=0.5,1 --trivial_augment --moving_average_decay=0.9 --class_weights=1,2,3,0.5 "
      "--eval_during_training_every_n_steps=1 --keep_best_checkpoint --early_stopping_patience=9 ";
  const auto expect_same = [&](const std::filesystem::path& expected, const std::filesystem::path& actual) {
    EXPECT_LT(largest_difference(expected, actual), 1e-5);
    const SafetensorsFile first(expected), second(actual);
    for (const auto& [name, tensor] : first.tensors()) {
      if (!name.ends_with("moving_mean")) continue;
      EXPECT_THAT(second.read_floats(name), testing::Pointwise(testing::FloatNear(1e-5), first.read_floats(name)));
    }
    const auto best = [](const SafetensorsFile& file) { return nlohmann::json::parse(file.metadata().at("best")); };
    EXPECT_EQ(best(first)["step"], best(second)["step"]);
    EXPECT_NEAR(best(first)["loss"], best(second)["loss"], 1e-5);
  };
  const auto replicas = train({"parameter_server", 2}, 3, resnet(4) + more);
  expect_same(replicas, train(kAlone, 3, resnet(4) + more + "--gradient_accumulation_steps=2"));
  train({.mode = "horovod", .ranks = 2}, 2, resnet(4) + more, "moving");
  expect_same(replicas, train({"distributed_replicated", 1, 0, 2, 1}, 3, resnet(4) + more, "moving"));

  // With frozen batch norm, not even the size of a replica's batch matters.
  expect_same(train(kAlone, 3, resnet(8) + more + "--freeze_batch_norm"),
              train({"collective_all_reduce", 2, 0, 2}, 3, resnet(2) + more + "--freeze_batch_norm"));
}

TEST_F(Modes, TheLogAndTheRecordAgreeOnTheParts) {
  record_of_split(kAlone, lenet(3) + "--num_batches=2 --gradient_accumulation_steps=4");
  write_file(folder / "run.log", last.out);
  for (const char* file : {"run.log", "run.json"}) {
    const std::string command = fmt::format("report {0}/{1} --out={0}/page.html", folder.path().string(), file);
    ASSERT_EQ(run_program(command).status, 0);
    EXPECT_THAT(read_file(folder / "page.html"), HasSubstr("lenet, batch 3")) << file;
  }
}

TEST_F(Modes, AccumulationMatchesReplicasInEverySetting) {
  std::vector<std::string> settings{
      "--kernels=reference --model=alexnet --image_size=67 --gradient_reduction=sum",
      "--kernels=reference --use_fp16 --fp16_enable_auto_loss_scale --nocompact_gradient_transfer"};
  setenv("EMULATED_GPUS", "2", 1);
  setenv("EMULATED_GPU_BYTES", "700000000", 1);
  if (!kEmulator.empty())
    settings.push_back(
        fmt::format("--device=gpu --kernels=library --precision=fp32 --nvidia_libraries='{}'", kEmulator));
  for (const std::string& setting : settings) {
    const std::string flags =
        "--model=lenet --image_size=12 --batch_size=2 --num_warmup_batches=0 --optimizer=adam "
        "--adam_epsilon=10 --init_learning_rate=0.01 " +
        setting;
    const auto replicas = train({"replicated", 2}, 2, flags);
    EXPECT_LT(largest_difference(replicas, train({"replicated"}, 2, flags + " --gradient_accumulation_steps=2")), 1e-5)
        << setting;
    EXPECT_GT(largest_difference(replicas, train({"replicated"}, 2, flags)), 1e-4) << setting;
  }
}

TEST_F(Modes, RecentModelsSplitAndResumeWithAdamWAndDropPath) {
  for (const char* model : {"convnext_tiny", "vit_tiny_patch16_224"}) {
    const auto flags = [&](int batch) {
      return fmt::format(
                 "--model={} --image_size=32 --optimizer=adamw --adam_epsilon=1e-3 --drop_path=0.5 --kernels=library",
                 model) +
             on("folders/clean", batch);
    };
    const auto alone = train(kAlone, 2, flags(4));
    EXPECT_LT(largest_difference(alone, train({.mode = "horovod", .ranks = 2}, 2, flags(2))), 1e-5) << model;
    train(kAlone, 1, flags(4), model);
    EXPECT_EQ(largest_difference(alone, train(kAlone, 2, flags(4), model)), 0) << model;
  }
}

TEST_F(Modes, SixteenRanksTakeTheStepOfOneDevice) {
  EXPECT_LT(largest_difference(train(kAlone, 1, lenet(16)), train({.mode = "horovod", .ranks = 16}, 1, lenet(1))),
            1e-5);
}

TEST_F(Modes, DropoutAndSyntheticDataFollowTheExample) {
  const std::string flags = "--model=alexnet --image_size=96 --kernels=library --num_warmup_batches=0 --num_batches=1 ";
  const double alone = record_of_split(kAlone, flags + "--batch_size=4")["steps"][0]["loss"];
  EXPECT_NEAR(record_of_split({"replicated", 2}, flags + "--batch_size=2")["steps"][0]["loss"], alone, 1e-5 * alone);
}

// The case in docs/distributed.md, scaled down.
TEST_F(Modes, TheTwoCommandsThatGaveDifferentAccuraciesAgree) {
  const std::string flags =
      "--model=resnet50 --image_size=96 --optimizer=momentum --weight_decay=1e-4 --use_fp16 --nodistortions "
      "--gradient_repacking=8 --kernels=library --nocompact_gradient_transfer" +
      on("tfrecords/clean", 4);
  const auto replicated = train({"replicated", 2}, 2, flags);
  EXPECT_THAT(last.err, Not(HasSubstr("times as large")));
  EXPECT_LT(largest_difference(replicated, train({"horovod", 2, 2}, 2, flags)), 1e-5);
  EXPECT_THAT(last.err, AllOf(HasSubstr("2 times as large"), HasSubstr("each rank takes one device")));
}

TEST_F(Modes, SumTakesTheOriginalsStep) {
  const std::string flags = " --optimizer=sgd --weight_decay=0.01 --init_learning_rate=";
  const std::pair<JobSplit, int> factors[] = {{{"parameter_server", 2}, 1},
                                              {{"replicated", 2}, 2},
                                              {{.mode = "horovod", .ranks = 2}, 2},
                                              {{"collective_all_reduce", 2, 0, 2}, 4},
                                              {{"distributed_all_reduce", 2, 0, 2}, 4},
                                              {{"distributed_replicated", 2, 0, 2, 1}, 2}};
  for (const auto& [split, factor] : factors) {
    const auto summed = train(split, 1, lenet(4 / split.replicas()) + flags + "0.01 --gradient_reduction=sum");
    EXPECT_LT(largest_difference(summed, train(kAlone, 1, lenet(4) + flags + std::to_string(0.01 * factor))), 1e-5)
        << split.mode;
  }
}

TEST_F(Modes, SumAlsoTakesTheOriginalsResNetSchedule) {
  const auto second_rate = [&](const JobSplit& split, const char* reduction) -> double {
    const std::string flags = "--model=resnet50 --image_size=8 --kernels=library --num_batches=2 --gradient_reduction=";
    return record_of_split(split, flags + reduction + on("tfrecords/clean", 1))["steps"][1]["learning_rate"];
  };
  const double rate = second_rate({"replicated", 2}, "mean");
  EXPECT_DOUBLE_EQ(second_rate({"replicated", 2}, "sum"), rate / 2);
  EXPECT_DOUBLE_EQ(second_rate({.mode = "horovod", .ranks = 2}, "sum"), rate);
  EXPECT_NEAR(second_rate({"distributed_all_reduce", 1, 0, 2}, "sum"), rate / 4, rate / 100)
      << "warm-up is twice as long";
}

TEST_F(Modes, CompactTransferOnlyRounds) {
  const std::string flags = lenet(3) + "--use_fp16 ";
  const double difference = largest_difference(train({"replicated", 2}, 1, flags),
                                               train({"replicated", 2}, 1, flags + "--nocompact_gradient_transfer"));
  EXPECT_THAT(difference, AllOf(testing::Gt(0), testing::Lt(0.002)));
}

TEST_F(Modes, IndependentReplicasShareNothing) {
  EXPECT_EQ(largest_difference(train({"independent", 2}, 1, lenet(3)), train(kAlone, 1, lenet(3))), 0);
  EXPECT_THAT(last.out, Not(HasSubstr("Transport")));
}

TEST_F(Modes, IndependentReplicasScoreTheModelThatIsSaved) {
  const std::string flags = lenet(3) + "--init_learning_rate=0.1 --eval_during_training_every_n_steps=";
  const auto during = record_of_split(
      {"independent", 4},
      flags + "1 --num_batches=6 --save_model_steps=1 --max_ckpts_to_keep=0 --train_dir=" + (folder / "run").string());
  for (const auto& evaluation : during["evaluations"]) {
    const auto checkpoint = folder / fmt::format("run/model.ckpt-{}", evaluation["step"].get<int>());
    EXPECT_EQ(record_of_split(kAlone, lenet(3) + "--eval --train_dir=" + checkpoint.string())["evaluations"][0],
              evaluation);
  }
  const auto unscored = record_of_split({"independent", 4}, flags + "9 --num_batches=6");
  EXPECT_EQ(during["steps"][5]["loss"], unscored["steps"][5]["loss"]) << "each replica gets its own weights back";
}

TEST_F(Modes, TheSameGlobalBatchSkipsTheSameSteps) {
  const std::string flags = "--use_fp16 --fp16_enable_auto_loss_scale --fp16_loss_scale=4194304";
  const SafetensorsFile alone(train(kAlone, 9, lenet(8) + flags));
  EXPECT_THAT(std::stoi(alone.metadata().at("updates")), AllOf(testing::Gt(0), testing::Lt(9)));
  for (const JobSplit& split : std::vector<JobSplit>{{"parameter_server", 4}, {"replicated", 2}}) {
    const SafetensorsFile shared(train(split, 9, lenet(8 / split.replicas()) + flags));
    for (const char* key : {"updates", "loss_scale"}) EXPECT_EQ(shared.metadata().at(key), alone.metadata().at(key));
    EXPECT_LT(largest_difference(alone.path(), shared.path()), 0.01);
  }
}

TEST_F(Modes, RanksAgreeOnTheLossScaleAndOnSkippedSteps) {
  const std::string flags = resnet(2) + "--use_fp16 --fp16_enable_auto_loss_scale --fp16_loss_scale=262144";
  const SafetensorsFile threads(train({"parameter_server", 2}, 9, flags));
  const SafetensorsFile ranks(train({.mode = "horovod", .ranks = 2}, 9, flags));
  EXPECT_THAT(std::stoi(ranks.metadata().at("updates")), AllOf(testing::Gt(0), testing::Lt(9)));
  EXPECT_EQ(ranks.metadata().at("loss_scale"), threads.metadata().at("loss_scale"));
  EXPECT_EQ(largest_difference(threads.path(), ranks.path()), 0);
}

TEST_F(Modes, ACheckpointResumesUnderAnyModeAndCount) {
  const auto expected = train(kAlone, 4, lenet(6));
  train({"replicated", 3}, 1, lenet(2), "moving");
  train({.mode = "horovod", .ranks = 2}, 2, lenet(3), "moving");
  train({"parameter_server", 1, 0, 2, 1}, 3, lenet(3), "moving");
  EXPECT_LT(largest_difference(expected, train(kAlone, 4, lenet(6), "moving")), 1e-5);
  EXPECT_THAT(last.err, Not(HasSubstr("batch size")));
}

TEST_F(Modes, EvaluationAddsUpOverRanksWithTheFirstOnesStatistics) {
  const std::string flags = resnet(5) + "--train_dir=" + (folder / "run").string();
  const auto during = record_of_split({.mode = "horovod", .ranks = 2},
                                      flags + " --num_batches=3 --eval_during_training_every_n_steps=2");
  const auto evaluate = [&](const JobSplit& split, const char* logits) {
    return record_of_split(split, flags + " --eval --logits_file=" + (folder / logits).string())["evaluations"][0];
  };
  const auto alone = evaluate(kAlone, "alone");
  EXPECT_EQ(during["evaluations"][1], alone);
  EXPECT_EQ(evaluate({"collective_all_reduce", 2, 0, 2}, "split"), alone);
  EXPECT_EQ(read_file(folder / "split"), read_file(folder / "alone"));
}

TEST_F(Modes, AllStopAtTheAccuracyAndCountASkippedPictureOnce) {
  const std::string flags = lenet(4) + "--num_batches=12 ";
  EXPECT_EQ(record_of_split({.mode = "horovod", .ranks = 2}, flags)["skipped_examples"],
            record_of_split(kAlone, flags + "--batch_size=8")["skipped_examples"]);
  const auto record = record_of_split({.mode = "horovod", .ranks = 2},
                                      flags + "--eval_during_training_every_n_steps=2 --stop_at_top_1_accuracy=0");
  EXPECT_EQ(record["steps"].size(), 2);
}

TEST_F(Modes, AsynchronousWorkersLearnAndOneAloneIsSynchronous) {
  const std::string flags = lenet(6) + "--nocross_replica_sync ";
  EXPECT_LT(largest_difference(train({"parameter_server", 2, 0, 1, 2}, 3, flags), train(kAlone, 3, lenet(12))), 1e-5);
  const auto record = record_of_split(
      {"parameter_server", 1, 0, 2, 2},
      flags + "--num_warmup_batches=2 --num_batches=40 --kernels=library --datasets_repeat_cached_sample");
  EXPECT_THAT(last.out,
              AllOf(HasSubstr("Sync:        False"), HasSubstr("Waiting for other replicas to finish warm up")));
  EXPECT_THAT(record["ranks"][0]["steps"].get<int>() + record["ranks"][1]["steps"].get<int>(), testing::AnyOf(80, 81));
  EXPECT_LT(record["steps"].back()["loss"], 0.1);
}

TEST_F(Modes, OneRankPrintsAndTheRecordHasThemAll) {
  const auto record = record_of_split({.mode = "horovod", .ranks = 2}, "--model=lenet --batch_size=4 --num_batches=3");
  EXPECT_THAT(last.out, AllOf(HasSubstr("Batch size:  8 global\n             4 per device\n"),
                              HasSubstr("['horovod/cpu:0', 'horovod/cpu:1']"), HasSubstr("rank 1: cpu:1 on "),
                              HasSubstr("Transport:   MPI")));
  EXPECT_EQ(last.out.find("total images/sec"), last.out.rfind("total images/sec"));
  EXPECT_EQ(record["global_batch"], 8);
  ASSERT_EQ(record["ranks"].size(), 2);
  for (const auto& rank : record["ranks"]) {
    for (const char* key : {"compute_seconds", "input_wait_seconds", "communication_seconds"}) EXPECT_GT(rank[key], 0);
  }
}

TEST_F(Modes, AllreduceChecksItsSumsOverEachTransport) {
  const std::string command = "allreduce --max_bytes=2000000 ";
  for (const Outcome& outcome :
       {run_program(command + "--num_gpus=3"), run_ranks(3, command), run_cluster(2, 3, command),
        run_cluster(0, 3, command + "--variable_update=collective_all_reduce")}) {
    EXPECT_THAT(outcome.out, AllOf(testing::ContainsRegex("\n +1048576( +[0-9.]+){3} +0\n"), HasSubstr("all right")));
  }
}

TEST_F(Modes, EmulatedGpusAgreeOverNcclAndThroughServers) {
  SKIP_WITHOUT_EMULATOR();
  if (!std::filesystem::exists(std::filesystem::path(kEmulator) / "libnccl.so.2")) GTEST_SKIP() << "no nccl.h";
  setenv("EMULATED_GPUS", "2", 1);
  setenv("EMULATED_GPU_BYTES", "700000000", 1);  // Too little for the slow measurement of bandwidth.
  const auto on_gpus = [](int batch) {
    return fmt::format("{} --kernels=library --precision=fp32 --nvidia_libraries='{}'", lenet(batch), kEmulator);
  };
  const auto expected = train(kAlone, 3, on_gpus(8));
  EXPECT_LT(largest_difference(expected, train({"replicated", 2}, 3, on_gpus(4))), 1e-5);
  EXPECT_THAT(last.out, AllOf(HasSubstr("['/gpu:0', '/gpu:1']"), HasSubstr("Transport:   NCCL")));
  EXPECT_LT(largest_difference(expected, train({"distributed_replicated", 2, 0, 2, 1}, 3, on_gpus(2))), 1e-5);
  EXPECT_THAT(last.out, HasSubstr("gRPC through the host's memory"));

  const std::string half = on_gpus(4) + " --precision=fp16 --gradient_reduction=sum";
  EXPECT_THAT(largest_difference(train({"replicated", 2}, 3, half),
                                 train({"replicated", 2}, 3, half + " --nocompact_gradient_transfer")),
              AllOf(testing::Gt(0), testing::Lt(0.05)));
  EXPECT_THAT(run_program(on_gpus(4) + " --num_gpus=3").err, HasSubstr("3 replicas need a GPU each"));
  EXPECT_THAT(Process(on_gpus(4) + " --num_gpus=2", "EMULATED_FAULT=link").finish().err,
              HasSubstr("NCCL failed in a transfer"));
  unsetenv("EMULATED_GPUS");
  unsetenv("EMULATED_GPU_BYTES");
}

// All replicas get the same picture, and after one step the momentum is the gradient.
TEST_F(Modes, NcclLosesNoGradientThatFp16CanHold) {
  SKIP_WITHOUT_EMULATOR();
  if (!std::filesystem::exists(std::filesystem::path(kEmulator) / "libnccl.so.2")) GTEST_SKIP() << "no nccl.h";
  const auto gradients = [&](const char* name, const char* more) {
    const std::string flags = fmt::format(
        "{} --nodistortions --kernels=library --use_fp16 --weight_decay=0 --variable_update=replicated --num_gpus=8 "
        "--datasets_repeat_cached_sample --num_classes=30000 --num_batches=1 --nvidia_libraries='{}' --train_dir='{}' "
        "{}",
        resnet(1), kEmulator, (folder / name).string(), more);
    EXPECT_EQ(Process(flags, "EMULATED_GPUS=8 EMULATED_GPU_BYTES=700000000").finish().status, 0);
    return SafetensorsFile(folder / name / "model.ckpt-1.safetensors").read_floats("logits/kernel/momentum");
  };
  const std::vector<float> exact = gradients("exact", "--nocompact_gradient_transfer"), sent = gradients("sent", "");
  int small = 0, lost = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    if (std::abs(exact[i]) < 6e-8 || std::abs(exact[i]) > 2e-7) continue;
    ++small;
    lost += sent[i] == 0 ? 1 : 0;
  }
  EXPECT_GT(small, 20);
  EXPECT_EQ(lost, 0);
}

// The emulator refuses to load a kernel while an all-reduce is under way, as a real GPU may then hang.
TEST_F(Modes, GpusLoadTheirKernelsBeforeTheFirstExchange) {
  SKIP_WITHOUT_EMULATOR();
  const std::string flags = fmt::format(
      "--model=lenet --batch_size=2 --kernels=library --num_gpus=2 --num_warmup_batches=2 --num_batches=1 "
      "--nvidia_libraries='{}'",
      kEmulator);
  const Outcome outcome = Process(flags, "EMULATED_GPUS=2 EMULATED_GPU_BYTES=700000000").finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace cnnbench
