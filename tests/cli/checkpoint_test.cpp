#include <fstream>
#include <set>

#include "checkpoint/train_dir.h"
#include "support/files.h"
#include "support/process.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class Checkpoints : public testing::Test {
 protected:
  // A quick run that still has batch norm, augmentation and optimiser state.
  std::string flags(const std::string& more, const std::string& name = "run") const {
    return fmt::format(
        "--model=resnet20 --data_name=cifar10 --image_size=16 --batch_size=5 --optimizer=momentum --distortions "
        "--num_warmup_batches=1 --kernels=library --data_dir='{}' --train_dir='{}' {}",
        fixture("folders/clean").string(), (folder / name).string(), more);
  }
  fs::path file(int step, const std::string& name = "run") const {
    return folder / fmt::format("{}/model.ckpt-{}.safetensors", name, step);
  }

  std::set<std::string> listing() const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder / "run")) names.insert(entry.path().filename());
    names.erase(".lock");
    return names;
  }

  // Starts a run, does `action` once `condition` holds, and gives the run's status.
  static Outcome while_running(const std::string& arguments, const std::string& condition, const std::string& action) {
    return shell(fmt::format("'{}' {} & run=$!; while kill -0 $run 2>/dev/null && ! {}; do :; done; {}; wait $run",
                             PROGRAM, arguments, condition, action));
  }
  void expect_the_same_bits_after_kills(const std::string& more) const;
  std::string has_saved() const { return "[ -e '" + (folder / "run/checkpoint").string() + "' ]"; }

  TemporaryFolder folder;
};

TEST_F(Checkpoints, AreKeptAndListedAsInTheOriginal) {
  ASSERT_EQ(run_program(flags("--num_batches=7 --save_model_steps=2 --max_ckpts_to_keep=2")).status, 0);
  EXPECT_THAT(listing(), ElementsAre("checkpoint", "model.ckpt-7.safetensors", "model.ckpt-8.safetensors"));
  EXPECT_EQ(read_file(folder / "run/checkpoint"),
            "model_checkpoint_path: \"model.ckpt-8\"\nall_model_checkpoint_paths: "
            "\"model.ckpt-7\"\nall_model_checkpoint_paths: \"model.ckpt-8\"\n");

  const nlohmann::json longer = record_of(flags("--num_batches=10"));
  EXPECT_EQ(longer["steps"].front()["step"], 10) << "step 9 is untimed again";
  EXPECT_EQ(longer["steps"].back()["step"], 11);
  const Outcome finished = run_program(flags("--num_batches=10"));
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("nothing to train"));
}

// The run has 30 steps.
void Checkpoints::expect_the_same_bits_after_kills(const std::string& more) const {
  ASSERT_EQ(run_program(flags(more, "unbroken")).status, 0);

  const std::string is_saving = "ls '" + (folder / "run").string() + "'/.model*.tmp >/dev/null 2>&1";
  Random random(1);
  int kills = 0;
  for (int round = 0; round < 10 && !fs::exists(file(30)); ++round) {
    const std::string wait_for_next_save = fmt::format("while kill -0 $run && ! {}; do :; done", is_saving);
    const std::string delay =
        fmt::format("sleep {:.3f}; {}", random.uniform(0, 0.3), round % 2 == 0 ? wait_for_next_save : ":");
    // The condition waits for the run to clear away what the last kill left, and to start a save of its own.
    const std::string marker = (folder / "log").string();
    const std::string started = fmt::format("{{ grep -q 'Running warm' '{}' && {}; }}", marker, is_saving);
    write_file(marker, "");
    kills += while_running(flags(fmt::format("{} --save_model_steps=1 >>'{}'", more, marker)), started,
                           delay + "; kill -KILL $run")
                 .status == 137;
  }
  EXPECT_GT(kills, 0);
  const Outcome last = run_program(flags(more));
  ASSERT_EQ(last.status, 0);
  EXPECT_THAT(last.err, testing::Not(HasSubstr("damaged")));
  EXPECT_TRUE(read_file(file(30)) == read_file(file(30, "unbroken")));
  EXPECT_THAT(listing(), testing::Not(testing::Contains(testing::EndsWith(".tmp"))));
}

TEST_F(Checkpoints, ARunThatIsKilledAgainAndAgainEndsWithTheSameBits) {
  expect_the_same_bits_after_kills(
      "--model=mobilenet --data_name=imagenet --image_size=32 --kernels=tuned --optimizer=adam "
      "--init_learning_rate=1e-3 "
      "--use_fp16 --fp16_enable_auto_loss_scale --fp16_loss_scale=65536 --fp16_inc_loss_scale_every_n=2 "
      "--num_batches=29 --data_dir='" +
      fixture("folders/bad_images").string() + "'");
}

TEST_F(Checkpoints, AKilledRunWithEveryFineTuningFlagEndsWithTheSameBits) {
  for (const std::string norms : {"--freeze_batch_norm", "--nofreeze_batch_norm"}) {
    for (const char* name : {"run", "unbroken"}) fs::remove_all(folder / name);
    expect_the_same_bits_after_kills(
        "--model=mobilenet --data_name=imagenet --image_size=32 --kernels=tuned --optimizer=adamw --num_batches=29 "
        "--gradient_accumulation_steps=2 --freeze=conv1 --backbone_rate_factor=0.3 --num_last_layer_epochs=1 "
        "--crop_area=0.5,0.9 --trivial_augment --moving_average_decay=0.9 --class_weights=balanced "
        "--eval_during_training_every_n_steps=2 --keep_best_checkpoint --best_metric=loss "
        "--early_stopping_patience=20 --max_ckpts_to_keep=1 " +
        norms);
    const int64_t best = best_checkpoint(folder / "unbroken")->position.step;
    EXPECT_TRUE(read_file(best_checkpoint(folder / "run")->file().path()) == read_file(file(best, "unbroken")));
  }
}

TEST_F(Checkpoints, ASignalSavesAndGivesItsStatus) {
  for (const auto& [signal, status] : {std::pair{"INT", 130}, {"TERM", 143}}) {
    fs::remove_all(folder / "run");
    const Outcome outcome = while_running(
        flags("--num_batches=1000000 --save_model_steps=50 --result_file=" + (folder / "run/record").string()),
        has_saved(), fmt::format("kill -{} $run", signal));
    EXPECT_EQ(nlohmann::json::parse(read_file(folder / "run/record"))["finished"], false);
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.err,
                HasSubstr(fmt::format("saved at step {}.", newest_checkpoint(folder / "run")->position.step)));
  }
}

TEST_F(Checkpoints, ASecondRunInTheFolderIsRefused) {
  const Outcome outcome =
      while_running(flags("--num_batches=1000000 --save_model_steps=50"), has_saved(),
                    fmt::format("'{}' {}; echo status $?; kill $run", PROGRAM, flags("--num_batches=1")));
  EXPECT_THAT(outcome.out, HasSubstr("status 1"));
  EXPECT_THAT(outcome.err, HasSubstr("another run is training in"));
}

TEST_F(Checkpoints, TrainingResumesFromBeforeDamage) {
  ASSERT_EQ(run_program(flags("--num_batches=3 --save_model_steps=1")).status, 0);
  const std::string good = read_file(file(4));
  std::fstream(file(4)).seekp(good.size() - 10).put(static_cast<char>(~good[good.size() - 10]));
  fs::resize_file(file(3), good.size() / 2);

  const Outcome outcome = run_program(flags("--num_batches=3"));
  EXPECT_THAT(outcome.err,
              HasSubstr("model.ckpt-4.safetensors is damaged: it fails its checksum. Using the earlier model.ckpt-2"));
  EXPECT_THAT(outcome.err, HasSubstr("model.ckpt-3.safetensors is damaged: it is cut off"));
  EXPECT_TRUE(read_file(file(4)) == good);
  EXPECT_THAT(listing(),
              testing::IsSupersetOf({"model.ckpt-3.safetensors.damaged", "model.ckpt-4.safetensors.damaged"}));
}

TEST_F(Checkpoints, WhatDoesNotFitIsRefusedAndLeftAlone) {
  ASSERT_EQ(run_program(flags("--num_batches=1")).status, 0);
  const auto expect_refusal = [&](const std::string& more, const std::string& message) {
    const std::string before = read_file(file(2));
    const Outcome outcome = run_program(flags("--num_batches=2 " + more));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_THAT(listing(), ElementsAre("checkpoint", "model.ckpt-2.safetensors"));
    EXPECT_TRUE(read_file(file(2)) == before);
  };
  expect_refusal("--model=resnet32", "is a checkpoint of --model=resnet20");
  expect_refusal("--num_classes=5", "was trained on 4 classes");
  expect_refusal("--num_classes=4 --data_dir=", "was trained on real data");
  expect_refusal("--data_dir='" + fixture("folders/spaces_unicode").string() + "'", "classes with different names");
  expect_refusal("--init_learning_rate=1e9 --weight_decay=1e38", "training has diverged");

  std::string bytes = read_file(file(2));
  write_file(file(2), bytes.replace(bytes.find(R"("step":"2")"), 10, R"("step":"1")"));
  expect_refusal("", "no intact checkpoint");
}

TEST_F(Checkpoints, AFailedWriteLosesNoEarlierOne) {
  ASSERT_EQ(run_program(flags("--num_batches=1")).status, 0);
  const Outcome outcome =
      shell("trap '' XFSZ; ulimit -f 500; '" PROGRAM "' " + flags("--num_batches=3 --save_model_steps=1"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("model.ckpt-3.safetensors: File too large. The earlier checkpoints are kept"));
  EXPECT_THAT(outcome.err, HasSubstr("error: cannot write"));
  EXPECT_THAT(listing(), ElementsAre("checkpoint", "model.ckpt-2.safetensors"));
  EXPECT_THAT(refusal_of([&] { TrainDir({folder / "run"}).require_space(int64_t{1} << 62); }),
              HasSubstr("No space left"));
}

TEST_F(Checkpoints, ResumeUnderAnotherPrecisionOrOptimizer) {
  ASSERT_EQ(run_program(flags("--num_batches=1")).status, 0);
  const Outcome outcome = run_program(flags("--num_batches=2 --precision=bf16 --optimizer=rmsprop --tf_random_seed=5"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              testing::AllOf(HasSubstr("another optimizer"), HasSubstr("--tf_random_seed=1234, but this run has 5")));
}

TEST_F(Checkpoints, AResumeNoticesChangedDataButNotMovedData) {
  for (const auto& [data, part] : {std::pair{"folders/clean", "train/n90000001"}, {"tfrecords/clean", ""}}) {
    for (const char* name : {"run", "copy"}) fs::remove_all(folder / name);
    fs::copy(fixture(data), folder / "copy", fs::copy_options::recursive);
    const auto resume = [&](int steps, const fs::path& place) {
      return run_program(
          flags(fmt::format("--num_classes=1001 --num_batches={} --data_dir={}", steps, place.string())));
    };
    resume(1, fixture(data));
    EXPECT_EQ(resume(2, folder / "copy").err, "");
    const std::set<fs::path> files(fs::directory_iterator(folder / "copy" / part), {});
    write_file(*files.begin(), read_file(*std::next(files.begin())));
    if (*part != '\0') fs::rename(*files.begin(), folder / "copy" / part / "another.jpg");
    EXPECT_THAT(resume(3, folder / "copy").err, HasSubstr("The training data has changed")) << data;
  }
}

TEST_F(Checkpoints, ServeAsInitialWeightsForOtherClasses) {
  ASSERT_EQ(run_program(flags("--num_batches=1")).status, 0);
  const Outcome outcome = run_program(
      flags("--num_batches=1 --init_learning_rate=0 --num_classes=7 --init_weights=" + file(2).string(), "next"));
  EXPECT_THAT(outcome.err, HasSubstr("the last layer starts anew"));
  EXPECT_EQ(SafetensorsFile(file(2, "next")).read_floats("conv1/kernel"),
            SafetensorsFile(file(2)).read_floats("conv1/kernel"));
  EXPECT_EQ(SafetensorsFile(file(2, "next")).read_floats("logits/bias").size(), 7);
  EXPECT_THAT(run_program(flags("--num_batches=2 --num_classes=7", "next")).err, HasSubstr("Keep --init_weights"));
}

TEST_F(Checkpoints, AreNotHiddenByAFileThatIsNamedLikeTheirFolder) {
  write_file(folder / "run.safetensors", "weights");
  ASSERT_EQ(run_program(flags("--num_batches=1")).status, 0);
  EXPECT_THAT(list_checkpoints(folder / "run"), ElementsAre(file(2)));
}

TEST_F(Checkpoints, ExportWritesTheNewestWithItsClassNames) {
  const std::string command =
      fmt::format("export --train_dir='{}' --out='{}'", (folder / "run").string(), (folder / "model.onnx").string());
  EXPECT_THAT(run_program(command).err, HasSubstr("Checkpoint not found"));
  ASSERT_EQ(run_program(flags("--num_batches=1")).status, 0);
  ASSERT_EQ(run_program(command).status, 0);
  const std::string onnx = read_file(folder / "model.onnx");
  const std::vector<float> dense = SafetensorsFile(file(2)).read_floats("logits/kernel");
  for (const std::string_view part :
       {bytes_of(std::span(dense)), std::string_view(R"(["n90000001","n90000002")"), std::string_view("center_crop")}) {
    EXPECT_NE(onnx.find(part), std::string::npos);
  }
}

// The fixture is from these flags with --num_batches=4. The losses are those of the release that wrote it.
TEST_F(Checkpoints, Format1StillOpensWhole) {
  fs::copy(fixture("checkpoint_format_1"), folder / "run");
  const nlohmann::json record =
      record_of(flags("--model=trivial --image_size=4 --optimizer=adam --use_fp16 --fp16_enable_auto_loss_scale "
                      "--fp16_inc_loss_scale_every_n=2 --kernels=reference --num_batches=7"));
  EXPECT_EQ(record["steps"][0]["step"], 7);
  EXPECT_NEAR(record["steps"][0]["loss"], 1.552, 2e-3);
  EXPECT_NEAR(record["steps"][1]["loss"], 1.506, 2e-3);
  EXPECT_EQ(SafetensorsFile(file(8)).metadata().at("loss_scale"), "512.0");
  EXPECT_EQ(SafetensorsFile(file(8)).metadata().at("updates"), "8");
}

// These have dropout, stochastic depth, concatenations, attention and moving statistics.
TEST(Recomputation, GivesTheSameCheckpoint) {
  for (const char* flags :
       {"--model=resnet20 --data_name=cifar10 --kernels=reference --num_gpus=2",
        "--model=efficientnet_b0 --drop_path=0.3 --kernels=library", "--model=densenet121 --kernels=library",
        "--model=vit_tiny_patch16_224 --kernels=library"}) {
    const TemporaryFolder folder;
    const auto train = [&](const char* name, const char* more) {
      record_of(
          fmt::format("{} {} --image_size=32 --batch_size=2 --num_warmup_batches=0 --num_batches=2 --train_dir={}",
                      flags, more, (folder / name).string()));
      return folder / name / "model.ckpt-2.safetensors";
    };
    EXPECT_EQ(largest_difference(train("plain", ""), train("lean", "--recompute")), 0) << flags;
  }
}

}  // namespace
}  // namespace cnnbench
