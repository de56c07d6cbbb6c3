#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>

#include "base/file.h"
#include "support/files.h"
#include "support/process.h"

// Whole runs of the real program.
namespace cnnbench {
namespace {

using testing::ContainsRegex;
using testing::MatchesRegex;

std::string clean_data() { return " --data_dir='" + fixture("tfrecords/clean").string() + "' "; }

std::vector<double> losses(const nlohmann::json& record) {
  std::vector<double> values;
  for (const auto& step : record["steps"]) values.push_back(step["loss"]);
  return values;
}

TEST(Run, TheHeaderIsTheOriginals) {
  const Outcome outcome = run_program(
      "-data_format=NHWC --device cpu --batch_size=12 --num_epochs=2.1 --variable_update=replicated" + clean_data());
  EXPECT_THAT(outcome.out, testing::StartsWith("cnnbench:    " CNNBENCH_VERSION R"(
Model:       trivial
Dataset:     imagenet
Mode:        training
SingleSess:  False
Batch size:  12 global
             12 per device
Num batches: 5
Num epochs:  2.50
Devices:     ['/cpu:0']
NUMA bind:   False
Data format: NHWC
Optimizer:   sgd
Variables:   replicated
AllReduce:   None
==========
)"));
  EXPECT_THAT(
      outcome.out,
      HasSubstr("Initializing graph\nRunning warm up\nDone warm up\nStep\tImg/sec\ttotal_loss\n1\timages/sec: "));
}

TEST(Run, OtherPeoplesParsersReadTheLog) {
  const TemporaryFolder folder;
  const std::string log = (folder / "log").string();
  // The flags that PerfKitBenchmarker, Lambda's scripts and ROCm's pass between them.
  const nlohmann::json record = nlohmann::json::parse(
      run_program(
          "--local_parameter_device=cpu --batch_size=4 --model=trivial --data_name=imagenet --distortions=True "
          "--variable_update=parameter_server --device=cpu --data_format=NCHW --forward_only=False --use_fp16=False "
          "--num_gpus=1 --optimizer=sgd --all_reduce_spec=nccl --print_training_accuracy=True --xla_compile "
          "--num_batches=20 --display_every=10 --result_file=" +
          log + ".json >" + log + " 2>&1 && cat " + log + ".json")
          .out);
  const std::string total = fmt::format("{:.2f}\n", record["images_per_sec"].get<double>());
  const auto extract = [&](const std::string& pipeline) { return shell("cat " + log + " | " + pipeline).out; };

  EXPECT_EQ(extract(R"(grep -oP -m1 'total images/sec: \K\S+')"), total);
  EXPECT_EQ(extract("grep 'total images' | awk '{print $3}'"), total);
  EXPECT_EQ(extract("tail -n 2 | head -n 1 | awk '{print $NF}'"), total);
  EXPECT_EQ(extract("grep '^total images/sec' | cut -d' ' -f3"), total);
  EXPECT_EQ(extract("grep 'total images/sec' | cut -d: -f2"), " " + total);
  EXPECT_EQ(extract("grep 'total images/sec' | sed 's/.*: //'"), total);
  EXPECT_EQ(extract("grep -c 'total images/sec'"), "1\n");
  EXPECT_EQ(extract("tail -n 1"), std::string(64, '-') + "\n");
  EXPECT_THAT(
      extract(R"(while read -r line; do case $line in [0-9]*images/sec*) set -- $line; echo $1 $3 $#;; esac; done)"),
      MatchesRegex("1 [0-9]+\\.[0-9] 11\n10 [0-9]+\\.[0-9] 11\n20 [0-9]+\\.[0-9] 11\n"));
  EXPECT_THAT(extract("grep 'no effect'"), ContainsRegex("--xla_compile, --local_parameter_device"));
}

TEST(Run, TheRecordHasEveryTimedStepAndTheResolvedFlags) {
  const nlohmann::json record = record_of("--num_warmup_batches=2 --num_batches=3 --num_intra_threads=1");
  EXPECT_EQ(record["schema"], 1);
  EXPECT_EQ(record["config"]["batch_size"], 32);
  EXPECT_EQ(record["config"]["data_name"], "imagenet");
  EXPECT_EQ(record["system"]["threads"], 1);
  EXPECT_EQ(record["global_batch"], 32);
  EXPECT_EQ(record["skipped_examples"], 0);
  ASSERT_EQ(record["steps"].size(), 3);
  EXPECT_EQ(record["steps"][0]["step"], 3);
  EXPECT_EQ(record["steps"][2]["learning_rate"], 0.005);
  double seconds = 0;
  for (const auto& step : record["steps"]) seconds += step["seconds"].get<double>();
  EXPECT_LE(record["images_per_sec"], 3 * 32 / seconds) << "the total also counts the time between steps";
  EXPECT_GT(record["first_step_seconds"], 0);
  EXPECT_GT(record["efficiency"]["fraction_of_peak"], 0);
}

TEST(Run, ResNetLearnsRealRecordsWithinItsPlannedMemory) {
  const nlohmann::json record = record_of(
      "--model=resnet50_v1.5 --optimizer=momentum --batch_size=4 --init_learning_rate=0.0003 "
      "--num_warmup_batches=0 --num_batches=18 --loss_type_to_report=base_loss" +
      clean_data());
  const std::vector<double> loss = losses(record);
  EXPECT_NEAR(loss[0], std::log(1001), 1);
  for (size_t step = 15; step < 18; ++step) EXPECT_LT(loss[step], 3);
  EXPECT_NEAR(record["memory"]["peak_bytes"].get<double>() / record["memory"]["planned_bytes"].get<double>(), 1, 0.1);
}

TEST(Run, MemoryDoesNotGrowWithTheSteps) {
  const auto peak = [](int steps) -> double {
    return record_of(fmt::format("--batch_size=4 --num_batches={} --init_learning_rate=0 {}", steps,
                                 clean_data()))["memory"]["peak_bytes"];
  };
  peak(1);  // The run that tunes has a peak of its own.
  EXPECT_LT(peak(1000) - peak(20), 2 << 20);
}

TEST(Run, TheSameSeedGivesTheSameBitsAndAllKernelsAgree) {
  const std::string flags =
      "--batch_size=5 --num_warmup_batches=0 --num_batches=4 --optimizer=momentum --init_learning_rate=1e-4" +
      clean_data();
  const std::vector<double> tuned = losses(record_of(flags));
  EXPECT_EQ(losses(record_of(flags)), tuned);
  EXPECT_NE(losses(record_of(flags + "--tf_random_seed=1")), tuned);
  for (const char* other : {"--kernels=library", "--kernels=reference", "--num_intra_threads=1"}) {
    EXPECT_THAT(losses(record_of(flags + other)), testing::Pointwise(testing::DoubleNear(1e-4), tuned)) << other;
  }
}

TEST(Run, TheTotalLossAddsHalfTheDecayTimesTheSquaredWeights) {
  const std::string flags = "--num_warmup_batches=0 --num_batches=1 --weight_decay=0.01" + clean_data();
  const double l2 = losses(record_of(flags))[0] - losses(record_of(flags + "--loss_type_to_report=base_loss"))[0];
  // A dense layer's squares sum to its gain times its outputs, times the variance of the truncated normal.
  EXPECT_NEAR(l2, 0.01 / 2 * (2 * 1 + 2 * 4096 + 1001) * 0.7737, 1.5);
}

TEST(Run, ANonFiniteLossIsMarkedAndTheRunGoesOn) {
  const TemporaryFolder folder;
  const Outcome outcome = run_program("--init_learning_rate=1e9 --weight_decay=1 --num_batches=1 --result_file=" +
                                      (folder / "run.json").string());
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("the loss is not finite"));
  EXPECT_THAT(outcome.out, ContainsRegex("\t(nan|inf)\n"));
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "run.json"))["non_finite_loss"], true);
}

TEST(Run, AnUnwritableCacheCostsOnlyANotice) {
  const Outcome outcome =
      shell("CNNBENCH_CACHE_DIR=/proc/version '" PROGRAM "' --num_batches=1 --batch_size=2" + clean_data());
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("CNNBENCH_CACHE_DIR"));
}

TEST(Run, ADryRunPrintsThePlanAndNoResult) {
  const Outcome outcome = run_program("--model=resnet50_v1.5 --batch_size=2 --dry_run");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("planned"), HasSubstr("24.30 GFLOP an image"),
                                          testing::Not(HasSubstr("warm up"))));
}

TEST(Run, TheProfileAccountsForTheWholeStepAndPrecedesTheTotal) {
  const Outcome outcome = run_program("--model=lenet --batch_size=4 --num_batches=1 --profile");
  EXPECT_THAT(outcome.out, ContainsRegex("Profile: .* Conv2DBackpropFilter .*\ntotal images/sec"));
  const std::regex row(R"( ([0-9.]+)% +[0-9.]+ (GFLOP/s|GB/s) +[0-9]+%  )");
  std::vector<double> shares;
  for (std::sregex_iterator match(outcome.out.begin(), outcome.out.end(), row), end; match != end; ++match)
    shares.push_back(std::stod((*match)[1]));
  EXPECT_NEAR(std::reduce(shares.begin(), shares.end()), 100, 0.05 * shares.size());
  EXPECT_TRUE(std::ranges::is_sorted(shares, std::greater()));
}

TEST(Run, SystemAndHostsStandForTheBenchmarkPagesFlags) {
  EXPECT_THAT(run_program("--dry_run --system=dgx1 --model=alexnet --num_gpus=2").out,
              testing::AllOf(HasSubstr("1024 global"), HasSubstr("Variables:   replicated\nAllReduce:   nccl")));
  EXPECT_THAT(run_program("--dry_run --system=aws --model=alexnet --batch_size=2 --job_name=worker --hosts=a,b,c").out,
              testing::AllOf(HasSubstr(" 6 global"), HasSubstr("distributed_replicated")));
}

TEST(Run, SaysWhatDataItFound) {
  EXPECT_THAT(run_program("--dry_run --data_dir=" + fixture("folders/clean").string()).out,
              HasSubstr(R"(Data:        24 examples for training, 4 classes: "n90000001", "n90000002")"));
  const TemporaryFolder one_level_up;
  class_folders("clean", one_level_up);
  EXPECT_THAT(run_program("--dry_run --data_dir=" + one_level_up.path().string()).out,
              HasSubstr("the data is in " + (one_level_up / "clean").string()));
}

TEST(Run, ModelsListsTheCatalogue) {
  EXPECT_THAT(run_program("models").out, ContainsRegex("resnet50_v1.5 +imagenet +224 +64 +25559081 +4089186304\n"));
}

}  // namespace
}  // namespace cnnbench
