#include "cli/flags.h"

#include <absl/strings/str_split.h>

#include "base/file.h"
#include "cli/command_table.h"
#include "cli/configure.h"
#include "cli/help.h"
#include "support/files.h"
#include "support/process.h"

namespace cnnbench {
namespace {

using testing::Not;

Flags parse(const std::string& line) {
  return parse_flags(std::vector<std::string>(absl::StrSplit(line, ' ', absl::SkipEmpty())));
}

std::string refusal(const std::string& line) {
  return refusal_of([&] { configure(parse(line)); });
}

TEST(Flags, FollowAbseilsSyntax) {
  for (const char* line :
       {"--batch_size=10", "--batch_size 10", "-batch_size=010", "-batch_size 0xA", "--batch_size=3 --batch_size=10"}) {
    EXPECT_EQ(parse(line).get<int64_t>("batch_size"), 10) << line;
  }
  for (const char* line :
       {"--distortions", "--distortions=True", "--distortions=t", "--nodistortions --distortions=1"}) {
    EXPECT_TRUE(parse(line).get<bool>("distortions")) << line;
  }
  EXPECT_FALSE(parse("--nodistort_color_in_yiq").get<bool>("distort_color_in_yiq"));
  EXPECT_EQ(parse("--model --distortions").get<std::string>("model"), "--distortions");
  EXPECT_EQ(parse("--learning_rate=1e-4").find<double>("init_learning_rate"), 1e-4);
  EXPECT_NO_THROW(parse("--mine=1 --noyours --undefok=mine,yours --"));
}

TEST(Flags, EachFaultHasAMessageThatNamesIt) {
  const std::pair<const char*, const char*> kFaults[] = {
      {"--batch-size=8", "Did you mean --batch_size?"},
      {"--batch_size", "Missing value for flag --batch_size"},
      {"--batch_size=1e2", "whole number"},
      {"--batch_size=1.0", "whole number"},
      {"--distortions=yes", "true or false"},
      {"--distortions=", "true or false"},
      {"--distortions False", "'False' is neither a flag"},
      {"--nodistortions=true", "takes no value"},
      {"--nomodel", "Unknown command line flag 'nomodel'"},
      {"-- --model=trivial", "neither a flag"},
      {"--data_format=nchw", "one of NHWC, NCHW"},
      {"--display_every=0", "at least 1"},
      {"--weight_decay=nan", "must be a number"},
      {"--flagfile=/no/such/file", "/no/such/file"},
      {"--model=resnet5O", "Did you mean resnet50?"},
      {"--model=resnet50 --data_name=cifar10", "Add --data_name=imagenet"},
      {"--model=ssd300", "image classifiers only"},
      {"--data_name=coco", "image classifiers only"},
      {"--trt_mode=FP16", "TensorRT"},
      {"--device=GPU --kernels=reference", "only on the CPU"},
      {"--repeats=3", "is only for other commands"},
      {"--variable_update=horovod --num_gpus=8", "'cnnbench launch -np 8'"},
      {"--variable_update=distributed_replicated", "needs --job_name"},
      {"--job_name=worker --variable_update=replicated", "use distributed_replicated"},
      {"--job_name=worker --variable_update=horovod", "does not take --job_name"},
      {"--job_name=worker --worker_hosts=a:1", "needs --ps_hosts"},
      {"--job_name=worker --ps_hosts=a:1", "needs --worker_hosts"},
      {"--job_name=worker --ps_hosts=a:1 --worker_hosts=b", "'b' is not host:port"},
      {"--job_name=worker --ps_hosts=a:70000 --worker_hosts=b:1", "'a:70000' is not host:port"},
      {"--job_name=worker --ps_hosts=a:1,a:1 --worker_hosts=b:1", "twice"},
      {"--job_name=worker --ps_hosts=a:1,b:1 --worker_hosts=c:1 --task_index=1", "too high"},
      {"--job_name=worker --ps_hosts=a:1 --worker_hosts=b:1 --tls_key=k", "needs all of"},
      {"--job_name=controller --ps_hosts=a:1 --worker_hosts=b:1", "a controller needs"},
      {"--job_name=worker --worker_hosts=a:1 --variable_update=collective_all_reduce --nocross_replica_sync",
       "needs --variable_update=parameter_server"},
      {"--num_batches=1 --num_epochs=1", "not both"},
      {"--minimum_learning_rate=0.1", "needs all of"},
      {"--piecewise_learning_rate_schedule=0.1 --init_learning_rate=1", "not both"},
      {"--piecewise_learning_rate_schedule=0.1;30", "start and end with a rate"},
      {"--piecewise_learning_rate_schedule=0.1;2.5;0.01", "'2.5' is not a whole number"},
      {"--all_reduce_spec=nccl:32k", "malformed"},
      {"--all_reduce_spec=ring", "malformed"},
      {"--model=nasnetlarge", "The nearest model is inception4"},
      {"--model=official_resnet200_v2", "The nearest model is resnet152_v2"},
      {"--model=official_resnet18", "The nearest model is resnet18_torch"},
      {"--use_fp16 --precision=bf16", "contradicts"},
      {"--eval", "needs a --train_dir"},
      {"--eval --forward_only --train_dir=x", "not both"},
      {"--eval --train_dir=x --num_eval_batches=1 --num_eval_epochs=1", "not both"},
      {"--save_model_secs=1 --save_model_steps=1", "not both"},
      {"--eval_during_training_every_n_steps=1 --eval_during_training_at_specified_epochs=1", "not both"},
      {"--eval_during_training_every_n_steps=1 --forward_only", "not both"},
      {"--eval_during_training_at_specified_steps=1,x", "'x' is not a number of steps"},
      {"--stop_at_top_1_accuracy=0.7", "needs evaluation during training"},
      {"--validation_split=0.1", "needs a --data_dir"},
      {"--learning_rate_schedule=cosine --piecewise_learning_rate_schedule=1", "not both"},
      {"--init_weights=", "is empty"},
      {"--pretrain_dir=x", "--init_weights"},
  };
  for (const auto& [line, message] : kFaults) EXPECT_THAT(refusal(line), HasSubstr(message)) << line;
  EXPECT_THAT(refusal("--resize_method=crop --data_dir=" + fixture("tfrecords/clean").string()),
              HasSubstr("must be nearest"));
  EXPECT_NO_THROW(configure(parse("--init_weights=x --minimum_learning_rate=1e-5")));
  EXPECT_NO_THROW(
      configure(parse("--all_reduce_spec=pscpu:32k:xring#2 --resize_method=crop --data_dir= --train_dir=")));
}

TEST(Flags, AFlagFileWorksAsEditorsSaveIt) {
  const TemporaryFolder folder;
  const std::string outer = "--flagfile=" + (folder / "outer").string();
  const std::string inner = "--flagfile=" + (folder / "inner").string();
  write_file(folder / "inner", "--batch_size=3\n--model=first");
  write_file(folder / "outer",
             "\xEF\xBB\xBF  --data_dir=my data \r\n\r\n# note\r\n// note\r\n" + inner + "\r\n--model=second\r\n");
  const Flags flags = parse("--batch_size=1 " + outer);
  EXPECT_EQ(flags.get<std::string>("data_dir"), "my data");
  EXPECT_EQ(flags.get<std::string>("model"), "second");
  EXPECT_EQ(flags.get<int64_t>("batch_size"), 3);

  write_file(folder / "inner", outer);
  EXPECT_THAT(refusal(outer), HasSubstr("includes itself"));
  write_file(folder / "inner", "--batch_size 3");
  EXPECT_THAT(refusal(inner), HasSubstr("write --name=value"));
}

TEST(Flags, AFlagFileMayHaveAnyLineEndsOrBeUtf16OrAPipe) {
  const TemporaryFolder folder;
  const std::string text = "# Saved on an old Mac\r--batch_size=3\r";
  std::string wide = "\xFF\xFE";
  for (const char letter : text) wide += {letter, '\0'};
  for (const std::string& bytes : {text, wide, "# caf\xE9\n" + text}) {
    write_file(folder / "flags", bytes);
    EXPECT_EQ(parse("--flagfile=" + (folder / "flags").string()).get<int64_t>("batch_size"), 3);
  }
  EXPECT_THAT(shell("echo --batch_size=3 | '" PROGRAM "' --dry_run --flagfile=/dev/stdin").out, HasSubstr("3 global"));
}

TEST(Flags, EndlessFlagFilesAreRefusedInLittleMemory) {
  const TemporaryFolder folder;
  write_file(folder / "0", "--batch_size=3");
  for (int i = 1; i <= 40; ++i)
    write_file(folder / std::to_string(i),
               fmt::format("--flagfile={0}/{1}\n--flagfile={0}/{1}", folder.path().string(), i - 1));
  for (const std::string& file : {std::string("/dev/zero"), (folder / "40").string()})
    EXPECT_THAT(shell("ulimit -v 500000 -t 60; '" PROGRAM "' --flagfile=" + file).err, HasSubstr("limit of")) << file;
}

TEST(Flags, ATildeInAPathIsTheHomeFolder) {
  const TemporaryFolder home;
  write_file(home / "flags", "--result_file=~/run.json");
  const auto run = [&] {
    return shell(
        fmt::format("cd '{0}' && HOME='{0}' '{1}' --model=lenet --num_batches=1 --kernels=library "
                    "--train_dir=~/run --flagfile=~/flags",
                    home.path().string(), PROGRAM));
  };
  EXPECT_EQ(run().status, 0);
  EXPECT_TRUE(std::filesystem::exists(home / "run/checkpoint") && std::filesystem::exists(home / "run.json"));
  EXPECT_FALSE(std::filesystem::exists(home / "~"));

  std::filesystem::create_directory(home / "~");  // As earlier releases made it.
  std::filesystem::rename(home / "run", home / "~/run");
  EXPECT_THAT(run().out, HasSubstr("loaded model from ~/run"));
}

TEST(Flags, ThoseOfTheOriginalsEarlierVersionsAreAccepted) {
  EXPECT_THAT(idle_flags_notice(parse("--flush_stdout=true --use_nccl=True --nouse_data_sets")),
              testing::Optional(testing::AllOf(HasSubstr("--flush_stdout"), HasSubstr("--use_nccl"))));
}

// Any valid value but the default.
std::string another_value(const Flag& flag) {
  const std::string fallback = flag.default_text == nullptr ? "" : flag.default_text;
  if (flag.type.kind == FlagType::Kind::kBool) return fallback == "true" ? "false" : "true";
  for (const std::string_view choice : absl::StrSplit(flag.type.choices, '|', absl::SkipEmpty())) {
    if (choice != fallback) return std::string(choice);
  }
  return fallback.starts_with("1") ? "2" : "1";
}

TEST(Flags, NoneIsSilentlyIgnored) {
  for (const Flag& flag : all_flags()) {
    const std::string name = fmt::format("--{}", flag.name);
    const std::string changed = name + "=" + another_value(flag);
    if (flag.support == Support::kRefused) {
      EXPECT_THAT(refusal(changed), HasSubstr(name + " is not"));
    } else if (flag.support == Support::kIdle || flag.support == Support::kNoOutput) {
      EXPECT_NO_THROW(configure(parse(changed))) << changed;
      EXPECT_THAT(idle_flags_notice(parse(changed)), testing::Optional(HasSubstr(name)));
    }
    if (flag.default_text != nullptr) {
      EXPECT_NO_THROW(configure(parse(name + "=" + flag.default_text))) << name;
    }
  }
  EXPECT_EQ(idle_flags_notice(parse("--model=resnet50")), std::nullopt);
}

TEST(Flags, ResolveToTheOriginalsDefaults) {
  const Config config = configure(parse("--model=resnet50 --batch_size=-1 --num_batches=0"));
  EXPECT_EQ(config.network.batch, 64);
  EXPECT_EQ(config.timed_steps, 100);
  EXPECT_EQ(config.warmup_steps, 10);
  EXPECT_EQ(configure(parse("--autotune_threshold=2")).warmup_steps, 20);
}

TEST(Flags, TheDataDecidesTheClassesAndTheSavingPeriod) {
  const std::string folders = " --data_dir=" + fixture("folders/clean").string();
  EXPECT_EQ(configure(parse("--model=resnet18_torch")).network.classes, 1000);
  EXPECT_EQ(configure(parse("--model=resnet18_torch")).preprocessing.pipeline, Pipeline::kTorchvision);
  EXPECT_EQ(configure(parse("--model=resnet18_torch" + folders)).network.classes, 4);
  EXPECT_THAT(configure(parse("--label_offset=1" + folders)).class_names,
              testing::ElementsAre("", "n90000001", "n90000002", "n90000003", "n90000004"));
  EXPECT_EQ(configure(parse("--train_dir=x")).saving.every_seconds, 0);
  EXPECT_EQ(configure(parse("--train_dir=x" + folders)).saving.every_seconds, 1800);
  EXPECT_EQ(configure(parse("--train_dir=x --save_model_secs=0" + folders)).saving.every_seconds, 0);
}

TEST(Help, IsShortUnlessAskedToBeFull) {
  EXPECT_THAT(help_text(false), testing::AllOf(HasSubstr("--batch_size"), Not(HasSubstr("--xla"))));
  EXPECT_LT(help_text(false).find("Examples:"), help_text(false).find("--batch_size"));
  EXPECT_THAT(help_text(true), HasSubstr("--xla"));
}

TEST(Help, EachCommandHasItsOwnWhoseExamplesUseItsFlags) {
  for (const CommandGuide& guide : command_guides()) {
    const std::string text = help_for(std::vector<std::string>(absl::StrSplit(guide.name, ' ')));
    EXPECT_THAT(text, testing::StartsWith(fmt::format("Usage: cnnbench {} ", guide.name)));
    EXPECT_THAT(help_text(false), HasSubstr(fmt::format("\n  {} ", guide.name)));
    EXPECT_TRUE(std::filesystem::exists(fmt::format(SOURCE_DIR "/docs/{}", guide.page)));
    const bool takes_all_flags = guide.name == "suite" || guide.name == "launch" || guide.name == "allreduce";
    for (const std::string_view example : takes_all_flags ? std::vector<std::string_view>() : guide.examples) {
      std::vector<std::string> words = absl::StrSplit(example, ' '), operands;
      if (words[0] != "launch") parse_flags(words, &operands).allow_only_those_of(guide.name);
    }
  }
  EXPECT_THAT(help_for(std::vector<std::string>{"data"}), testing::ContainsRegex("data verify.*data convert"));
}

TEST(Help, TheReferencePageIsCurrent) {
  EXPECT_EQ(read_file(SOURCE_DIR "/docs/flags.md"), flag_reference()) << "run ./cnnbench flags > docs/flags.md";
}

}  // namespace
}  // namespace cnnbench
