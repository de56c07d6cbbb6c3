#include <algorithm>
#include <cmath>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <rapidcheck.h>

#include "results/log.h"
#include "results/step_history.h"
#include "support/records.h"

namespace cnnbench {
namespace {

Throughput four_steps(std::optional<double> newest_weight) {
  Throughput throughput(64, newest_weight);
  for (const double seconds : {0.5, 0.4, 0.25, 0.5}) throughput.add_step(seconds);
  return throughput;
}

TEST(StepLine, MatchesTheOriginal) {
  EXPECT_EQ(step_line(4, four_steps({}), 7.6214, {}), "4\timages/sec: 155.2 +/- 26.2 (jitter = 23.7)\t7.621");
  EXPECT_EQ(step_line(4, four_steps(0.5), -NAN, Accuracy{0.25, 1}),
            "4\timages/sec: 152.4 +/- 26.2 (jitter = 23.7)\tnan\t0.250\t1.000");
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

TEST(Throughput, JitterIsTheMedianDeviation) {
  EXPECT_TRUE(rc::check([] {
    Throughput throughput(1, {});
    std::vector<double> rates;
    for (const int rate : *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 50)))) {
      throughput.add_step(1.0 / rate);
      rates.push_back(rate);
    }
    const double centre = median(rates);
    for (double& rate : rates) rate = std::abs(rate - centre);
    RC_ASSERT(std::abs(throughput.jitter() - 1.4826 * median(rates)) < 1e-9);
  }));
}

TEST(Record, IsValidJsonWithNanAndAPathThatIsNotUtf8) {
  const RunRecord record{.config = {{"data_dir", std::string("caf\xE9 \"1\"")}, {"num_epochs", Setting()}},
                         .steps = {{11, 1, 0, NAN, 0.1}}};
  const auto json = nlohmann::json::parse(record_text(record));
  EXPECT_EQ(json["config"]["data_dir"], "caf\uFFFD \"1\"");
  EXPECT_TRUE(json["config"].at("num_epochs").is_null());
  EXPECT_TRUE(json["steps"][0].at("loss").is_null());
}

TEST(Stragglers, OneThatIsClearlySlowerIsNamedWithItsCause) {
  std::vector<RankRecord> ranks(3,
                                {.steps = 10, .compute_seconds = 10, .input_seconds = 1, .communication_seconds = 4});
  ranks[1].compute_seconds = 11;
  ranks[2].communication_seconds = 40;
  EXPECT_FALSE(find_straggler(ranks));
  ranks[1].input_seconds = 5.5;
  const Straggler straggler = find_straggler(ranks).value_or(Straggler{});
  EXPECT_EQ(straggler.rank, 1);
  EXPECT_DOUBLE_EQ(straggler.slowdown, 1.5);
  EXPECT_TRUE(straggler.is_in_input);
}

TEST(StepHistory, KeepsEvenlySpacedStepsTheLastAndExactTotals) {
  constexpr int64_t kMost = StepHistory::kMostSteps;
  for (const int64_t count : {int64_t{1}, kMost, kMost + 1, kMost + 2, 2 * kMost, 5 * kMost + 3}) {
    StepHistory history;
    for (int64_t step = 1; step <= count; ++step) history.add({.step = step, .seconds = 0.5});
    const std::vector<StepRecord> kept = history.take_steps();
    EXPECT_EQ(history.total().step, count);
    EXPECT_EQ(history.total().seconds, 0.5 * count);
    EXPECT_GE(std::ssize(kept), count <= kMost ? count : kMost / 2);
    EXPECT_LE(std::ssize(kept), kMost + 1);
    EXPECT_EQ(kept.back().step, count);
    for (size_t i = 0; i + 1 < kept.size(); ++i) ASSERT_EQ(kept[i].step, 1 + i * (kept[1].step - 1));
  }
}

}  // namespace
}  // namespace cnnbench
