#include "base/random.h"
#include "report/compare/latencies.h"
#include "report/report.h"
#include "support/files.h"

namespace cnnbench {
namespace {

// Its steps take about 10 ms, and 1 in 40 of them takes `tail` times as long. Its rate hides that.
RunRecord inference_run(Random& random, int steps, double tail) {
  RunRecord run{.config = {{"model", "lenet"}, {"forward_only", true}}, .global_batch = 1, .images_per_sec = 100};
  for (int step = 1; step <= steps; ++step) {
    const double seconds = 0.01 * (1 - 0.1 * std::log(1 - random.uniform())) * (step % 40 == 0 ? tail : 1);
    run.steps.push_back({step, seconds, 0, 0, 0});
  }
  run.latency = latency_of(run.steps);
  return run;
}

std::vector<std::string> failures(Random& random, int runs, int steps, double tail) {
  const auto side = [&](double own_tail) {
    std::vector<RunRecord> records(runs);
    for (RunRecord& record : records) record = inference_run(random, steps, own_tail);
    return std::vector{setup_of(records, Framework::kCnnbench)};
  };
  std::vector<cnnbench::Setup> a = side(1);
  return compare(std::move(a), side(tail), 0.97).failures();
}

TEST(Latency, TheGateFindsALongerTailOnlyWithEnoughSteps) {
  Random random(1);
  for (const int runs : {1, 5}) {
    EXPECT_THAT(failures(random, runs, 500, 3), testing::ElementsAre(HasSubstr("the 99th percentile")));
    EXPECT_THAT(failures(random, runs, 499, 3), testing::IsEmpty());
  }
}

TEST(Latency, TheGateRarelyFailsEqualSetUps) {
  Random random(1);
  for (const int runs : {1, 2, 5}) {
    int alarms = 0;
    for (int trial = 0; trial < 100; ++trial) alarms += failures(random, runs, 500, 1).empty() ? 0 : 1;
    EXPECT_LE(alarms, 5) << runs;
  }
}

TEST(Latency, AReleasedRecordGetsItsNinetiethPercentileFromItsSteps) {
  Random random(1);
  RunRecord run = inference_run(random, 50, 1);
  const std::optional<double> stored = kPercentiles[1].seconds_in(run);
  ASSERT_TRUE(stored.has_value());
  run.latency = Latency{0.01, 0.02};
  EXPECT_EQ(kPercentiles[1].seconds_in(run), stored);
}

}  // namespace
}  // namespace cnnbench
