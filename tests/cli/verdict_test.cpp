#include <set>

#include "base/file.h"
#include "support/jobs.h"
#include "support/slow_link.h"

// The margins here are so wide that no load on the machine changes an outcome.
namespace cnnbench {
namespace {

TEST(Verdict, ResNet50IsLimitedByCompute) {
  const nlohmann::json efficiency = record_of(
      "--model=resnet50 --batch_size=8 --kernels=library --num_warmup_batches=2 --num_batches=1")["efficiency"];
  EXPECT_EQ(efficiency["bottleneck"], "compute");
  EXPECT_GT(efficiency["fraction_of_peak"], 0);
  EXPECT_GT(efficiency["peak_bandwidth"], 0);
  EXPECT_THAT(efficiency["advice"].get<std::string>(), HasSubstr("--kernels=tuned"));
}

TEST(Verdict, LargeJpegsLimitTheTrivialModelByInput) {
  const TemporaryFolder folder;
  for (const char* name : {"a/1.jpg", "b/1.jpg"})
    write_file(folder / name, read_file(fixture("images/large_6000x4500.JPEG")));
  const Outcome outcome =
      run_program("--batch_size=4 --num_warmup_batches=1 --num_batches=3 --data_dir=" + folder.path().string());
  EXPECT_THAT(outcome.out,
              testing::ContainsRegex("mostly for decoding.*Verdict: +limited by input.*Next: .*--max_side"));
}

TEST(Verdict, ASlowLinkLimitsVgg16ByCommunication) {
  const TemporaryFolder folder;
  const HostLists hosts(1, 1);
  const SlowLink link(hosts.servers[0], 40e6);
  // Smaller pictures leave it 134 MB of weights.
  const std::string flags =
      "--model=vgg16 --image_size=32 --batch_size=1 --kernels=library --num_warmup_batches=0 --num_batches=1 ";
  const Process server(flags + hosts.flags("ps", 0));
  const Outcome outcome = run_program(flags + hosts.flags("worker", 0) + " --ps_hosts=" + link.address());
  EXPECT_THAT(outcome.out, testing::ContainsRegex("Verdict: +limited by communication.*Next: .*faster link"))
      << outcome.err;
}

TEST(Verdict, InferenceHasALatency) {
  const nlohmann::json record = record_of("--model=lenet --forward_only --batch_size=1 --num_batches=101");
  std::vector<double> seconds;
  for (const auto& step : record["steps"]) seconds.push_back(step["seconds"]);
  std::ranges::sort(seconds);
  EXPECT_DOUBLE_EQ(record["latency"]["median_seconds"], seconds[50]);
  EXPECT_DOUBLE_EQ(record["latency"]["p90_seconds"], seconds[90]);
  EXPECT_DOUBLE_EQ(record["latency"]["p99_seconds"], seconds[99]);
  EXPECT_THAT(record["efficiency"]["advice"].get<std::string>(), testing::Not(HasSubstr("--batch_size")));
}

TEST(Verdict, ASuiteShowsOnlyThePercentilesThatItHasStepsFor) {
  const TemporaryFolder folder;
  run_program(
      "suite --model=lenet --forward_only --batch_size=1 --num_batches=60 --repeats=1 --kernels=library --out=" +
      folder.path().string());
  EXPECT_THAT(read_file(folder / "results.csv"),
              testing::ContainsRegex(
                  "failure,latency_median_seconds,latency_p90_seconds,latency_p99_seconds,image_size,precision\n"
                  ".*,,[0-9.e-]+,[0-9.e-]+,,28,fp32\n"));
  EXPECT_THAT(read_file(folder / "results.md"), HasSubstr("take 10, 50 and 500 steps"));
}

TEST(Record, OfALongRunHasEvenlySpacedStepsAndExactTotals) {
  const nlohmann::json record = record_of(
      "--image_size=1 --batch_size=1 --num_classes=2 --num_intra_threads=1 --forward_only "
      "--num_warmup_batches=0 --num_batches=100003 --display_every=100000");
  const nlohmann::json& steps = record["steps"];
  EXPECT_EQ(steps.size(), 50002U);
  EXPECT_EQ(steps[100]["step"], 201);
  EXPECT_EQ(steps.back()["step"], 100003);
  EXPECT_EQ(record["ranks"][0]["steps"], 100003);
}

TEST(Trace, HasTensorFlowsNamesAndALaneForEachPart) {
  const TemporaryFolder folder;
  const std::string path = folder / "new/trace.json";
  const std::string flags =
      fmt::format("--num_gpus=2 --batch_size=2 --num_batches=1 --data_dir={} --trace_file={} --num_warmup_batches=",
                  fixture("tfrecords/clean").string(), path);
  EXPECT_THAT(run_program(flags + "1").err, HasSubstr("at least 2 warm-up steps"));
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_THAT(run_program(flags + "2").out, HasSubstr("Dumping trace to " + path + "\nDone warm up"));

  std::map<int, std::string> processes;
  std::map<std::string, std::set<std::string>> ops;
  std::map<std::pair<int, int>, int64_t> lane_ends;
  const nlohmann::json trace = nlohmann::json::parse(read_file(path));
  for (const auto& event : trace["traceEvents"]) {
    if (event["name"] == "process_name") processes[event["pid"]] = event["args"]["name"];
    if (event["ph"] != "X") continue;
    ops[processes[event["pid"]]].insert(event["args"]["op"].get<std::string>());
    int64_t& end = lane_ends[{event["pid"], event["tid"]}];
    EXPECT_GE(event["ts"], end);
    end = event["ts"].get<int64_t>() + event["dur"].get<int64_t>();
  }
  EXPECT_THAT(ops["/cpu:0 Compute"], testing::IsSupersetOf({"MatMul", "ApplyGradientDescent"}));
  EXPECT_THAT(ops["Communication"], testing::ElementsAre("AllReduce"));
  EXPECT_THAT(ops["Loader"], testing::ElementsAre("DecodeAndCropJpeg", "IteratorGetNext", "ReaderRead"));
  EXPECT_THAT(run_program(fmt::format("compare {0} {0}", path)).out, HasSubstr("1.00x the speed"));
}

}  // namespace
}  // namespace cnnbench
