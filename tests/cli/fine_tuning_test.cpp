#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "checkpoint/train_dir.h"
#include "support/gpus.h"
#include "support/jobs.h"

// The flags for fine-tuning, and the command that chooses them.
namespace cnnbench {
namespace {

class FineTuning : public testing::Test {
 protected:
  std::string place(const std::string& name) const {
    return fmt::format(" --train_dir='{}' ", (folder / name).string());
  }
  static std::string data(const char* name) { return fmt::format(" --data_dir='{}' ", fixture(name).string()); }

  // Returns the run's newest checkpoint.
  std::filesystem::path train(const std::string& name, const std::string& more) {
    last = run_program(kSmallRun + data("folders/clean") + place(name) + more);
    if (last.status != 0) throw std::runtime_error(last.err);
    return list_checkpoints(folder / name).at(0);
  }
  static std::vector<float> tensor(const std::filesystem::path& file, const std::string& name) {
    return SafetensorsFile(file).read_floats(name);
  }
  static std::string refusal(const std::string& more) {
    return run_program(kSmallRun + data("folders/clean") + more).err;
  }

  // Returns the flags of a finetune whose weights are a checkpoint, and whose pictures have no validation folder.
  std::string finetune_flags() {
    return fmt::format(" --init_weights='{}' --kernels=library --num_epochs=4 {}",
                       train("pretrained", "--model=resnet18_torch --data_name=imagenet").string(),
                       data("folders/clean/train"));
  }

  static constexpr const char* kSmallRun =
      "--model=resnet20 --data_name=cifar10 --image_size=16 --batch_size=4 --num_warmup_batches=0 --num_batches=1 "
      "--kernels=library --weight_decay=0 --init_learning_rate=0.01";
  TemporaryFolder folder;
  Outcome last;
};

TEST_F(FineTuning, FrozenLayersStayAndTheOthersLearn) {
  const std::string model = "--model=resnet18_torch --data_name=imagenet --image_size=40 ";
  const auto start = train("start", model + "--init_learning_rate=0");
  const auto changed = [&](const std::string& name, const std::string& flags) {
    const auto end = train(name, fmt::format("{} --init_weights='{}' {}", model, start.string(), flags));
    std::vector<std::string> names;
    for (const char* each : {"conv1/kernel", "conv3/block2/b/moving_mean", "conv4/block1/a/kernel",
                             "conv4/block1/a/gamma", "conv4/block1/a/moving_mean", "logits/kernel"}) {
      if (tensor(start, each) != tensor(end, each)) names.emplace_back(each);
    }
    return names;
  };
  const auto after_conv3 = testing::ElementsAre("conv4/block1/a/kernel", "conv4/block1/a/gamma",
                                                "conv4/block1/a/moving_mean", "logits/kernel");
  EXPECT_THAT(changed("ours", "--freeze=conv3"), after_conv3);
  EXPECT_THAT(changed("torch", "--freeze=layer2"), after_conv3);
  EXPECT_THAT(changed("backbone", "--freeze=backbone"), testing::ElementsAre("logits/kernel"));
  EXPECT_THAT(last.out, HasSubstr("Frozen:      11176512 parameters, and 2052 are trained"));
  EXPECT_THAT(changed("norms", "--freeze_batch_norm"),
              testing::ElementsAre("conv1/kernel", "conv4/block1/a/kernel", "logits/kernel"));
  EXPECT_THAT(changed("head", "--freeze_batch_norm --num_last_layer_epochs=1"), testing::ElementsAre("logits/kernel"));
}

// The reference folds nothing. The three models have batch norm after convolutions, before them, and before SiLU.
TEST_F(FineTuning, AllKernelsTrainAsTheReferenceDoes) {
  // A GPU gets its pictures as bytes. These need no resize, so it gets the same ones.
  Random random(1);
  for (const char* name : {"a/1.ppm", "b/1.ppm", "c/1.ppm", "d/1.ppm"}) {
    std::string pixels(size_t{8} * 8 * 3, 0);
    for (char& byte : pixels) byte = static_cast<char>(random.below(256));
    write_file(folder / "pictures" / name, "P6 8 8 255\n" + pixels);
  }
  setenv("EMULATED_GPU_BYTES", "700000000", 1);
  std::vector<std::string> settings{"--kernels=tuned", "--kernels=library"};
  if (!kEmulator.empty())
    settings.push_back(fmt::format("--device=gpu --kernels=tuned --precision=fp32 --nvidia_libraries='{}'", kEmulator));
  int runs = 0;
  for (const char* model : {"resnet20", "resnet20_v2", "efficientnet_b0 --data_name=imagenet --freeze=blocks.1"}) {
    const auto after = [&](const std::string& more) {
      return train(std::to_string(runs++),
                   fmt::format("--model={} --image_size=8 --freeze_batch_norm --optimizer=momentum --num_batches=2 "
                               "--init_learning_rate=1e-3 --backbone_rate_factor=0.5 --moving_average_decay=0.9 "
                               "--class_weights=1,2,3,0.5 --crop_area=1,1 --data_dir='{}' {}",
                               model, (folder / "pictures").string(), more));
    };
    const auto expected = after("--kernels=reference");
    for (const std::string& setting : settings)
      EXPECT_LT(largest_difference(expected, after(setting)), 1e-4) << model << setting;
  }
  unsetenv("EMULATED_GPU_BYTES");
}

TEST_F(FineTuning, TheBackboneFactorAndTheClassWeightsScaleTheStep) {
  const auto half = train("half", "--init_learning_rate=0.005"), whole = train("whole", "");
  const auto slow_backbone = train("factor", "--backbone_rate_factor=0.5");
  EXPECT_EQ(tensor(slow_backbone, "conv1/kernel"), tensor(half, "conv1/kernel"));
  EXPECT_EQ(tensor(slow_backbone, "logits/kernel"), tensor(whole, "logits/kernel"));
  EXPECT_LT(largest_difference(half, train("weights", "--class_weights=0.5,0.5,0.5,0.5")), 1e-7);
}

TEST_F(FineTuning, BalancedWeightsAreThoseOfTheCounts) {
  const std::string picture = read_file(fixture("images/baseline_444.JPEG"));
  for (const char* name : {"cat/1.jpg", "cat/2.jpg", "cat/3.jpg", "cat/4.jpg", "dog/1.jpg"})
    write_file(folder / "pets" / name, picture);
  const std::string flags = fmt::format("--batch_size=5 --data_dir='{}' --class_weights=", (folder / "pets").string());
  const auto balanced = train("balanced", flags + "balanced");
  EXPECT_EQ(largest_difference(balanced, train("named", flags + "dog:2.5,cat:0.625")), 0);
  EXPECT_GT(largest_difference(balanced, train("swapped", flags + "2.5,0.625")), 1e-3);
}

TEST_F(FineTuning, TheAverageIsSavedAndScoredAndChangesNoStep) {
  const auto first = train("one", ""), second = train("two", "--num_batches=2");
  const std::string record = (folder / "run.json").string();
  const auto averaged = train(
      "average",
      "--num_batches=2 --moving_average_decay=0.05 --eval_during_training_every_n_steps=2 --result_file=" + record);
  for (const std::string name : {"conv1/kernel", "conv1/moving_mean"}) {
    std::vector<float> expected = tensor(second, name);
    EXPECT_EQ(tensor(averaged, name + "/unaveraged"), expected);
    for (size_t i = 0; const float old : tensor(first, name)) expected[i] += 0.05F * (old - expected[i]), ++i;
    EXPECT_THAT(tensor(averaged, name), testing::Pointwise(testing::FloatNear(1e-7), expected));
  }
  const std::string evaluate = "--eval --kernels=library --batch_size=4" + data("folders/clean");
  const double loss = nlohmann::json::parse(read_file(record))["evaluations"][0]["loss"];
  EXPECT_EQ(record_of(evaluate + place("average"))["evaluations"][0]["loss"], loss);
  EXPECT_NE(record_of(evaluate + place("two"))["evaluations"][0]["loss"], loss);

  // A resume may start or drop the average.
  const auto third = train("three", "--num_batches=3");
  EXPECT_EQ(largest_difference(third, train("average", "--num_batches=3")), 0);
  EXPECT_EQ(tensor(train("two", "--num_batches=3 --moving_average_decay=0.5"), "conv1/kernel/unaveraged"),
            tensor(third, "conv1/kernel"));
}

TEST_F(FineTuning, TrainingStopsAndEveryReaderTakesTheBest) {
  // The rate becomes far too high after the first epoch.
  const std::string flags =
      "--num_batches=60 --noeval --init_learning_rate=0.01 --num_epochs_per_decay=1 --learning_rate_decay_factor=10 "
      "--eval_during_training_every_n_steps=2 --best_metric=loss --keep_best_checkpoint --early_stopping_patience=3 "
      "--max_ckpts_to_keep=1 --result_file=" +
      (folder / "run.json").string();
  const auto newest = train("run", flags);
  const auto record = nlohmann::json::parse(read_file(folder / "run.json"));
  const auto best = *std::ranges::min_element(record["evaluations"], {}, [](const auto& e) { return e["loss"]; });
  const int step = best["step"];
  EXPECT_EQ(record["best"]["step"], step);
  EXPECT_EQ(record["evaluations"].back()["step"], step + 6);
  EXPECT_THAT(last.out,
              HasSubstr(fmt::format("Stopping, as step {} is still the best after 3 more evaluations", step)));
  EXPECT_EQ(list_checkpoints(folder / "run").size(), 2);

  const std::string evaluate = "--eval --kernels=library --batch_size=4" + data("folders/clean");
  EXPECT_EQ(record_of(evaluate + place("run"))["evaluations"][0], best);
  EXPECT_EQ(record_of(evaluate + "--train_dir=" + newest.string())["evaluations"][0]["step"], step + 6);
  EXPECT_THAT(run_program("export --out=" + (folder / "m.onnx").string() + place("run")).out,
              HasSubstr(fmt::format("at step {},", step)));
  EXPECT_THAT(run_program("classify " + fixture("images/baseline_444.JPEG").string() + place("run")).err,
              HasSubstr(fmt::format("using the best checkpoint, from step {}.", step)));

  EXPECT_EQ(train("run", flags), newest);
  EXPECT_THAT(last.err, HasSubstr("so there is nothing to train"));
  EXPECT_THAT(refusal(flags + place("run") + "--nokeep_best_checkpoint"), HasSubstr("which this run would lose"));
  std::filesystem::remove(list_checkpoints(folder / "run").at(1));
  EXPECT_THAT(run_program(evaluate + place("run")).err, HasSubstr("the best checkpoint"));
}

TEST_F(FineTuning, AResumeCountsOnlyTheEvaluationsThatRanOnTheSameExamples) {
  // The model does not change, so the first evaluation stays the best.
  const std::string flags =
      "--init_learning_rate=0 --freeze_batch_norm --keep_best_checkpoint --early_stopping_patience=3 "
      "--eval_during_training_every_n_steps=";
  train("run", flags + "5 --num_batches=8");
  train("run", flags + "1 --num_batches=30");
  EXPECT_THAT(last.out, HasSubstr("Stopping, as step 5 is still the best after 3 more evaluations"));
  EXPECT_EQ(newest_checkpoint(folder / "run")->position.step, 10);

  train("run", flags + "1 --num_batches=30 --validation_split=0.5" + data("folders/clean/train"));
  EXPECT_THAT(last.err, HasSubstr("step 5 no longer counts as the best"));
  EXPECT_EQ(best_checkpoint(folder / "run")->position.step, 10);
}

TEST_F(FineTuning, ATestFolderWithTheSameFileNamesIsScoredWhole) {
  for (const char* name : {"cat/1.ppm", "cat/2.ppm", "dog/1.ppm", "dog/2.ppm"}) {
    write_file(folder / "train" / name, "P6 1 1 255\naaa");
    write_file(folder / "test" / name, "P6 1 1 255\nbbb");
  }
  const auto pictures = [&](const char* name) { return " --data_dir=" + (folder / name).string(); };
  train("run", "--validation_split=0.5" + pictures("train"));
  const std::string evaluate = "--eval --kernels=library --batch_size=2" + place("run");
  EXPECT_EQ(record_of(evaluate + pictures("train"))["evaluations"][0]["examples"], 2);
  EXPECT_EQ(record_of(evaluate + pictures("test"))["evaluations"][0]["examples"], 4);
}

TEST_F(FineTuning, TheCommandFitsItselfToOtherData) {
  const std::string flags = "finetune --dry_run" + finetune_flags() + place("run");
  const std::string records = data("tfrecords/clean");
  EXPECT_THAT(run_program(flags + records).err, HasSubstr("Give their number as --num_classes"));
  EXPECT_THAT(run_program(flags + records + "--num_classes=1001").out, HasSubstr("--keep_best_checkpoint"));
  const Outcome unscored = run_program(flags + "--validation_split=0");
  EXPECT_EQ(unscored.status, 0);
  EXPECT_THAT(unscored.err, HasSubstr("measures no accuracy"));

  for (const char* name :
       {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5", "test_batch"})
    write_file(folder / "cifar" / (std::string(name) + ".bin"), std::string(3073, '\1'));
  EXPECT_THAT(run_program(flags + "--data_dir=" + (folder / "cifar").string()).out,
              HasSubstr("evaluation, 10 classes"));
}

TEST_F(FineTuning, BadFlagsAreRefusedWithTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"--freeze=conv", "resnet20 has no such layer. Give 'backbone', one of conv1, "},
      {"--freeze=logits", "would leave nothing to train"},
      {"--crop_area=1,0.5", "with the smaller first"},
      {"--crop_area=0.5", "must be two numbers"},
      {"--moving_average_decay=1", "must be less than 1"},
      {"--class_weights=1,2", "has 2 weights, but the model has 4 classes"},
      {"--class_weights=1,2,nan,1", "'nan' is not a weight"},
      {"--class_weights=horse:2", "there is no class \"horse\""},
      {"--class_weights=balanced --data_dir=", "needs a --data_dir"},
      {"--early_stopping_patience=2", "needs evaluation during training"},
      {"--keep_best_checkpoint --eval_during_training_every_n_steps=1", "needs a --train_dir"}};
  for (const auto& [flags, cause] : cases) EXPECT_THAT(refusal(flags), HasSubstr(cause)) << flags;
  EXPECT_THAT(run_program("finetune --data_dir=pets").err, HasSubstr("usage: cnnbench finetune"));
  EXPECT_THAT(run_program("finetune --data_dir=pets --train_dir=run --model=resnet50").err,
              HasSubstr("In place of --model, give --init_weights"));
}

TEST_F(FineTuning, TheCommandIsAPlainRunWithTheFlagsThatItPrints) {
  const std::string flags = finetune_flags() + "--image_size=32 --label_smoothing=0";
  const Outcome outcome = run_program("finetune " + flags + place("run"));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  std::string recipe;
  ASSERT_TRUE(RE2::PartialMatch(outcome.out, "Recipe: +(.*)\n", &recipe));
  EXPECT_THAT(recipe, testing::StartsWith("--model=resnet18_torch --data_name=imagenet --validation_split=0.1"));
  EXPECT_THAT(recipe, testing::Not(testing::ContainsRegex("--num_epochs|--label_smoothing|--image_size")));
  EXPECT_THAT(outcome.out, HasSubstr("Img/sec\tbase_loss"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\nBest: +[0-9.]+% top-1 accuracy on 4 examples \\(95% interval"));
  ASSERT_EQ(run_program(recipe + flags + place("plain")).status, 0);
  EXPECT_TRUE(read_file(list_checkpoints(folder / "run").at(0)) == read_file(list_checkpoints(folder / "plain").at(0)));

  const Outcome again = run_program("finetune " + flags + place("run"));
  EXPECT_THAT(again.err, HasSubstr("nothing to train"));
  EXPECT_EQ(again.out.substr(again.out.rfind("\nBest:")), outcome.out.substr(outcome.out.rfind("\nBest:")));

  int commands = 0;
  for (const std::string_view line : absl::StrSplit(outcome.out, '\n')) {
    if (!line.starts_with("  cnnbench ")) continue;
    const Outcome next = shell(fmt::format("cd '{}' && ln -sfn '{}' FOLDER && '{}' {}", folder.path().string(),
                                           fixture("folders/clean/val").string(), PROGRAM, line.substr(11)));
    EXPECT_EQ(next.status, 0) << line << next.err;
    ++commands;
  }
  EXPECT_EQ(commands, 4);
}

TEST_F(FineTuning, TheCommandAlsoRunsAsRanks) {
  const std::string flags = "finetune --image_size=32" + finetune_flags() + place("run");
  const std::string log = run_ranks(2, flags).out;
  EXPECT_THAT(log, HasSubstr("Batch size:  16 global"));
  for (const char* line : {"Recipe:", "Best:", "To label new pictures"}) {
    EXPECT_THAT(log, HasSubstr(line));
    EXPECT_EQ(log.find(line), log.rfind(line)) << line;
  }
}

}  // namespace
}  // namespace cnnbench
