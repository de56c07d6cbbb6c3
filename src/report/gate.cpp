#include "report/gate.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.h"
#include "report/compare/latencies.h"
#include "report/figures.h"

namespace cnnbench {
namespace {

TestCase judge_speed(const Pair& pair, const std::string& name, size_t comparisons, std::optional<double> limit) {
  const auto result = [&](Status status, std::string_view text) {
    return TestCase{"speed", name, limit ? status : Status::kNotJudged, fmt::format("{} {}", name, text)};
  };
  if (const std::optional<std::string> flag = different_work(pair))
    return result(Status::kFail, fmt::format("cannot be compared, as the sides differ in --{}", *flag));
  if (!pair.speed_up) {
    if (limit) throw UserError("--fail_below needs a speed-up, so give two traces or two rates.");
    return result(Status::kNotJudged, "has no speed-up");
  }
  const std::string speed = fmt::format("is at {:.3f}x", pair.speed_up->ratio);
  if (!limit) return result(Status::kNotJudged, speed + ". --fail_below sets a limit");
  if (SpeedUp(pair.speed_up->gain, comparisons).fails_below(*limit))
    return result(Status::kFail, fmt::format("{}, below {}", speed, *limit));
  return result(Status::kPass, pair.speed_up->ratio < *limit ? speed + std::string(kExcusedByNoise) : speed);
}

std::vector<TestCase> judge_pairs(Pairs pairs, std::optional<double> limit) {
  const auto name_of = [](const Pair& pair) { return pair.b_name == "B" ? pair.name : pair.name + ", " + pair.b_name; };
  const auto diverges = [](const Setup* setup) {
    return std::ranges::any_of(setup->runs, &RunRecord::non_finite_loss);
  };
  std::vector<TestCase> cases;
  for (const Pair& pair : pairs) {
    const std::string name = name_of(pair);
    cases.push_back(judge_speed(pair, name, pairs.size(), limit));
    if (limit && diverges(pair.b) && !diverges(pair.a)) {
      cases.push_back({"loss", name, Status::kFail,
                       fmt::format("{} has a loss that is not finite, and in {} it is finite", name, pair.a_name)});
    }
  }
  for (const LatencyChange& change : limit ? latency_changes(pairs) : std::vector<LatencyChange>()) {
    const std::string name = name_of(*change.pair);
    cases.push_back(
        {"latency", fmt::format("{}, {}", name, change.percentile.name),
         change.fails_below(limit.value_or(0)) ? Status::kFail : Status::kPass,
         fmt::format("{} has {:.3f}x the {} of latency", name, 1 / change.speed_up.ratio, change.percentile.name)});
  }
  return cases;
}

// Each fault is a case of its own, whose message calls the set-up `owner`.
void judge_runs(const Setup& setup, std::string_view owner, bool may_fail, std::vector<TestCase>& cases) {
  const auto add = [&](Status status, std::string_view text) {
    cases.push_back({"runs", setup.name, status, fmt::format("{} {}", setup.name, text)});
  };
  if (!setup.failure.empty()) add(may_fail ? Status::kNotJudged : Status::kFail, "failed: " + setup.failure);
  int faults = 0;
  for (const RunRecord& run : setup.runs) {
    for (const std::string& fault : run.faults) {
      cases.push_back({"runs", fmt::format("{}, fault {}", setup.name, ++faults), Status::kFail,
                       fmt::format("{} has a fault: {}", owner, fault)});
    }
  }
  if (setup.failure.empty() && faults == 0)
    add(Status::kPass, setup.runs.empty() ? "ran" : fmt::format("ran at {} images/s", figure_text(mean_rate(setup))));
}

}  // namespace

std::vector<TestCase> judge_comparison(Setups a, Setups b, Pairs pairs, std::optional<double> limit) {
  std::vector<TestCase> cases = judge_pairs(pairs, limit);
  // A gate must fail if the set-up that it guards has stopped working.
  for (const Setup& setup : limit ? b : Setups()) {
    const auto fails_too = [&](const Setup& old) {
      return !old.failure.empty() && old.name.substr(1) == setup.name.substr(1);
    };
    judge_runs(setup, "B", std::ranges::any_of(a, fails_too), cases);
  }
  return cases;
}

std::vector<TestCase> judge_suite(Setups setups, Pairs pairs, std::optional<double> limit) {
  std::vector<Pair> variants;
  std::ranges::copy_if(pairs, std::back_inserter(variants),
                       [&](const Pair& pair) { return pair.a == plain_setup_of(*pair.b, setups); });
  std::vector<TestCase> cases = judge_pairs(variants, limit);
  for (const Setup& setup : setups) {
    // A sweep may well include batches that do not fit. But a variant must fit wherever its plain set-up does.
    const Setup* plain = plain_setup_of(setup, setups);
    const bool must_fit = limit && plain != nullptr && plain->has_results();
    judge_runs(setup, setup.name, setup.failure.starts_with("OOM") && !must_fit, cases);
  }
  if (limit && variants.empty())
    cases.push_back({"speed", "variants", Status::kFail, "no variant has a result that can be compared"});
  return cases;
}

}  // namespace cnnbench
