#include <absl/strings/str_split.h>

#include "formats/record_framing.h"
#include "formats/safetensors.h"
#include "support/jobs.h"

// Evaluation, inference, and the files that let people watch a run.
namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::Not;

class Evaluation : public testing::Test {
 protected:
  std::string flags(const std::string& more) const {
    return fmt::format(
        "--model=resnet20 --data_name=cifar10 --image_size=16 --batch_size=8 --optimizer=momentum "
        "--init_learning_rate=0.01 "
        "--num_warmup_batches=0 --data_dir='{}' --train_dir='{}' --eval_dir='{}' {}",
        fixture("folders/bad_images").string(), (folder / "run").string(), (folder / "eval").string(), more);
  }

  std::vector<int> evaluated_steps(const std::string& more) const {
    fs::remove_all(folder / "run");
    const nlohmann::json record = record_of(flags("--num_batches=10 " + more));
    std::vector<int> steps;
    for (const auto& evaluation : record["evaluations"]) steps.push_back(evaluation["step"]);
    return steps;
  }

  TemporaryFolder folder;
};

TEST_F(Evaluation, ScoresEachUsableExampleOnceAtAnyBatchSizeAndWithAnyKernels) {
  const nlohmann::json during =
      record_of(flags("--num_batches=60 --eval_during_training_every_n_steps=25"))["evaluations"].back();
  EXPECT_EQ(during["examples"], 11);
  EXPECT_GT(during["top_1"], 0.6) << "chance is 0.25";

  const auto logits = [&](const std::string& more) {
    nlohmann::json scored =
        record_of(flags("--eval --logits_file=" + (folder / "logits").string() + " " + more))["evaluations"][0];
    EXPECT_NEAR(scored["loss"], during["loss"], 1e-5) << more;  // Unlike the counts, it shows the kernels' rounding.
    scored["loss"] = during["loss"];
    EXPECT_EQ(scored, during) << more;
    return SafetensorsFile(folder / "logits").read_floats("logits");
  };
  const std::vector<float> expected = logits("--kernels=reference");
  EXPECT_EQ(expected.size(), 11 * 4);
  for (const char* more : {"--eval_batch_size=3", "--batch_size=32 --kernels=library", "--num_epochs=90"}) {
    EXPECT_THAT(logits(more), testing::Pointwise(testing::FloatNear(1e-3F), expected)) << more;
  }
}

TEST_F(Evaluation, PrintsTheOriginalsLines) {
  const Outcome missing = run_program(flags("--eval"));
  EXPECT_EQ(missing.status, 1);
  EXPECT_THAT(missing.err, HasSubstr("Checkpoint not found in"));

  const Outcome training =
      run_program(flags("--num_batches=3 --save_model_steps=1 --eval_during_training_every_n_steps=2"));
  EXPECT_THAT(training.out,
              ContainsRegex("Running evaluation at global_step 2\nAccuracy @ 1 = [^\n]*\nResuming training\n"
                            "Done with training\nRunning final evaluation at global_step 3\nAccuracy"));
  EXPECT_THAT(training.out,
              testing::AllOf(HasSubstr("Mode:        training + evaluation"), Not(HasSubstr("total images"))));

  const std::string clean = " --data_dir=" + fixture("folders/clean").string();
  const Outcome one = run_program(flags("--eval --num_batches=2 --batch_size=4 --display_every=2 --train_dir=" +
                                        (folder / "run/model.ckpt-1").string() + clean));
  EXPECT_THAT(
      one.out,
      ContainsRegex(
          "Successfully loaded model from [^\n]*ckpt-1.safetensors.\n2\t[0-9.]+ examples/sec\n"
          "Accuracy @ 1 = [01]\\.[0-9]{4} Accuracy @ 5 = 1.0000 \\[8 examples\\]\n.*total images/sec: [0-9.]+\n-+\n$"));
}

TEST_F(Evaluation, AFolderWithFewerClassesKeepsTheModelsLabels) {
  ASSERT_EQ(run_program(flags("--num_batches=1")).status, 0);
  record_of(flags("--eval --logits_file=" + (folder / "logits").string() +
                  " --data_dir=" + fixture("folders/val_lacks_class/val").string()));
  std::string bytes;
  SafetensorsFile(folder / "logits").read_bytes("labels", [&](std::string_view piece) { bytes += piece; });
  EXPECT_EQ(bytes, bytes_of(std::span<const int32_t>(std::array{0, 0, 0, 2, 2, 2, 3, 3})));
}

// With four classes, every label is among the top five. So this model has twenty.
TEST_F(Evaluation, BothAccuraciesFollowFromTheLogits) {
  ASSERT_EQ(run_program(flags("--num_classes=20 --num_batches=3 --init_learning_rate=0.003")).status, 0);
  const nlohmann::json scores =
      record_of(flags("--eval --num_classes=20 --logits_file=" + (folder / "logits").string()))["evaluations"][0];
  const SafetensorsFile file(folder / "logits");
  const std::vector<float> logits = file.read_floats("logits");
  std::string labels;
  file.read_bytes("labels", [&](std::string_view piece) { labels += piece; });
  double top_1 = 0, top_5 = 0;
  for (size_t n = 0; n < 11; ++n) {
    const auto row = std::span(logits).subspan(20 * n, 20);
    const auto rank = std::ranges::count_if(row, [&](float logit) { return logit > row[labels.at(4 * n)]; });
    top_1 += rank < 1;
    top_5 += rank < 5;
  }
  ASSERT_TRUE(top_1 < top_5 && top_5 < 11) << "these logits cannot tell the two apart: " << top_1 << " " << top_5;
  EXPECT_DOUBLE_EQ(scores["top_1"], top_1 / 11);
  EXPECT_DOUBLE_EQ(scores["top_5"], top_5 / 11);
}

TEST_F(Evaluation, HappensWhereItsFlagsSay) {
  EXPECT_THAT(evaluated_steps("--eval_during_training_every_n_steps=5"), ElementsAre(5, 10));
  EXPECT_THAT(evaluated_steps("--eval_during_training_every_n_steps=4 --num_warmup_batches=2"), ElementsAre(6, 10, 12));
  EXPECT_THAT(evaluated_steps("--eval_during_training_every_n_epochs=1"), ElementsAre(4, 7, 10))
      << "3.5 steps an epoch";
  EXPECT_THAT(evaluated_steps("--eval_during_training_at_specified_steps=7,2,99"), ElementsAre(2, 7, 10));
  EXPECT_THAT(evaluated_steps("--eval_during_training_at_specified_epochs=0.5,2"), ElementsAre(2, 7, 10));
}

TEST_F(Evaluation, DoesNotChangeTraining) {
  const auto last_loss = [&](const std::string& more) {
    return record_of(flags("--train_dir= --num_batches=4 " + more))["steps"][3]["loss"];
  };
  EXPECT_EQ(last_loss("--eval_during_training_every_n_steps=1 --eval_batch_size=3"), last_loss(""));
}

TEST_F(Evaluation, StopsAtTheAccuracyAskedForAndStillSaves) {
  const nlohmann::json record =
      record_of(flags("--num_batches=1000 --eval_during_training_every_n_steps=10 --stop_at_top_1_accuracy=0.6"));
  const nlohmann::json& last = record["evaluations"].back();
  EXPECT_GE(last["top_1"], 0.6);
  EXPECT_EQ(last["step"], 10 * record["evaluations"].size());
  EXPECT_LT(last["step"], 1000);
  EXPECT_GT(record["seconds_to_accuracy"], record["first_step_seconds"]);
  EXPECT_TRUE(fs::exists(folder / fmt::format("run/model.ckpt-{}.safetensors", last["step"].get<int>())));
}

TEST_F(Evaluation, ARunThatReachedItsAccuracyHasNothingLeftToDo) {
  const std::string command =
      flags("--num_batches=1000 --eval_during_training_every_n_steps=10 --stop_at_top_1_accuracy=0.6 --result_file=" +
            (folder / "record").string());
  ASSERT_EQ(run_program(command).status, 0);
  const std::string record = read_file(folder / "record"), checkpoints = read_file(folder / "run/checkpoint");
  EXPECT_THAT(run_program(command).err, HasSubstr("nothing to train"));
  EXPECT_EQ(read_file(folder / "record"), record);
  EXPECT_EQ(read_file(folder / "run/checkpoint"), checkpoints);
}

TEST_F(Evaluation, HappensAlsoRightAfterAResume) {
  ASSERT_EQ(run_program(flags("--num_warmup_batches=4 --num_batches=3")).status, 0);
  const auto record = record_of(flags("--num_warmup_batches=4 --num_batches=9 --eval_during_training_every_n_steps=5"));
  EXPECT_EQ(record["evaluations"][0]["step"], 9);
}

TEST_F(Evaluation, TakesWhatIsNotGivenFromTheCheckpoint) {
  const std::string pictures = " --data_dir=" + fixture("folders/clean/train").string();
  const std::string records = " --data_dir=" + fixture("tfrecords/clean").string();
  const std::string place =
      fmt::format(" --train_dir={0}/run --eval_dir={0}/eval --kernels=library ", folder.path().string());
  const auto logits = [&](const std::string& more) {
    record_of(fmt::format("--eval {} {} --logits_file={}", place, more, (folder / "logits").string()));
    return SafetensorsFile(folder / "logits").read_floats("logits");
  };
  const std::pair<std::string, const char*> kRuns[] = {
      {pictures, "--model=resnet18_torch --image_size=32 --validation_split=0.34 --tf_random_seed=5"},
      {pictures, "--model=resnet20 --data_name=cifar10 --image_size=16 --num_classes=6"},
      {pictures, "--model=lenet --data_name=flowers"},
      {records, "--model=lenet --num_classes=1000 --label_offset=-1 --ml_perf --resize_method=area"}};
  for (const auto& [data, settings] : kRuns) {
    fs::remove_all(folder / "run");
    record_of(fmt::format("{}{}{}--batch_size=4 --num_warmup_batches=0 --num_batches=1", settings, data, place));
    EXPECT_EQ(logits(data), logits(settings + data)) << settings;
  }
}

TEST_F(Evaluation, TakesTheSplitOnlyForThePicturesThatItWasMadeOf) {
  fs::copy(fixture("folders/clean/train"), folder / "moved", fs::copy_options::recursive);
  record_of(flags("--num_batches=1 --validation_split=0.34 --data_dir=" + fixture("folders/clean/train").string()));
  const auto examples = [&](const fs::path& data) {
    return record_of(flags("--eval --data_dir=" + data.string()))["evaluations"][0]["examples"];
  };
  EXPECT_EQ(examples(folder / "moved"), 8);
  EXPECT_EQ(examples(fixture("folders/clean/val")), 11);
}

TEST_F(Evaluation, ThatStartsBeforeTrainingWaitsForItsSettings) {
  Process evaluator(fmt::format("--eval --eval_interval_secs=1 --data_dir={1} --train_dir={0}/run --eval_dir={0}/eval",
                                folder.path().string(), fixture("folders/bad_images").string()));
  evaluator.await_output("Checkpoint not found in");
  record_of(flags("--num_batches=1"));
  evaluator.await_output("[11 examples]");
}

TEST_F(Evaluation, ABareFolderNeedsASplit) {
  const std::string bare =
      "--num_batches=1 --eval_during_training_every_n_steps=1 --data_dir=" + fixture("folders/clean/train").string();
  EXPECT_THAT(run_program(flags(bare)).err, HasSubstr("--validation_split"));
  EXPECT_EQ(record_of(flags(bare + " --validation_split=0.34"))["evaluations"][0]["examples"], 8);
}

TEST_F(Evaluation, ForwardOnlyPrintsAccuracyAndNoLossAndSavesNothing) {
  const Outcome outcome = run_program(flags("--forward_only --num_batches=1"));
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("Mode:        forward only"),
                                          HasSubstr("total_loss\ttop_1_accuracy\ttop_5_accuracy\n")));
  EXPECT_THAT(outcome.out, ContainsRegex("\\)\t0.000\t[01]\\.[0-9]{3}\t1.000\n"));
  EXPECT_FALSE(fs::exists(folder / "run"));
}

TEST_F(Evaluation, TheBenchmarkLogAndTheEventsHaveEveryMetric) {
  ASSERT_EQ(
      run_program(
          flags("--num_batches=2 --eval_during_training_every_n_steps=9 --summary_verbosity=3 --save_summaries_steps=2 "
                "--benchmark_test_id='a \"b\"' --benchmark_log_dir=" +
                (folder / "log").string()))
          .status,
      0);
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "log/benchmark_run.log"))["test_id"], "a \"b\"");
  std::vector<std::string> names;
  for (const std::string_view line : absl::StrSplit(read_file(folder / "log/metric.log"), '\n', absl::SkipEmpty())) {
    const auto metric = nlohmann::json::parse(line);
    names.push_back(metric["name"]);
    EXPECT_THAT(metric["timestamp"].get<std::string>(), testing::MatchesRegex("[0-9-]{10}T[0-9:]{8}\\.[0-9]{6}Z"));
  }
  EXPECT_THAT(names, ElementsAre("current_examples_per_sec", "average_examples_per_sec", "eval_top_1_accuracy",
                                 "eval_top_5_accuracy", "eval_average_examples_per_sec"));

  std::string events;
  for (const auto& entry : fs::directory_iterator(folder / "run")) {
    if (!entry.path().filename().string().starts_with("events.out.tfevents.")) continue;
    for (const std::string& event : read_records(entry.path())) events += event;
  }
  for (const char* tag : {"brain.Event:2", "total_loss", "global_step/sec", "log_gradients", "conv1/kernel/gradients",
                          "PNG", "eval/Accuracy@1"}) {
    EXPECT_NE(events.find(tag), std::string::npos) << tag;
  }
}

}  // namespace
}  // namespace cnnbench
