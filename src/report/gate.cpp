#include "report/gate.h"

#include <algorithm>

#include <fmt/ranges.h>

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
    return result(Status::kFail, fmt::format("cannot be compared, because the sides differ in --{}", *flag));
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

TestCase judge_runs(const Setup& setup, bool may_fail) {
  const auto result = [&](Status status, std::string_view text) {
    return TestCase{"runs", setup.name, status, fmt::format("{} {}", setup.name, text)};
  };
  for (const RunRecord& run : setup.runs) {
    if (!run.faults.empty()) return result(Status::kFail, fmt::format("has a fault: {}", fmt::join(run.faults, "; ")));
  }
  if (!setup.failure.empty()) return result(may_fail ? Status::kNotJudged : Status::kFail, "failed: " + setup.failure);
  return result(Status::kPass,
                setup.runs.empty() ? "ran" : fmt::format("ran at {} images/s", figure_text(mean_rate(setup))));
}

}  // namespace

std::vector<TestCase> judge_comparison(Setups a, Setups b, Pairs pairs, std::optional<double> limit) {
  std::vector<TestCase> cases = judge_pairs(pairs, limit);
  // A gate must fail if the set-up that it guards has stopped working.
  for (const Setup& setup : limit ? b : Setups()) {
    const auto fails_too = [&](const Setup& old) {
      return !old.failure.empty() && old.name.substr(1) == setup.name.substr(1);
    };
    cases.push_back(judge_runs(setup, std::ranges::any_of(a, fails_too)));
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
    cases.push_back(judge_runs(setup, setup.failure.starts_with("OOM") && !must_fit));
  }
  if (limit && variants.empty())
    cases.push_back({"speed", "variants", Status::kFail, "no variant has a result that can be compared"});
  return cases;
}

}  // namespace cnnbench
