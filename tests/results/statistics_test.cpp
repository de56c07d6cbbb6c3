#include "results/statistics.h"

#include <cmath>
#include <numbers>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/random.h"
#include "results/verdict.h"

namespace cnnbench {
namespace {

enum class Noise { kNormal, kSlowOutliers, kTwoSpeeds };

// Rates around `rate`, whose deviation is about `share` of it.
std::vector<double> noisy_rates(Random& random, int count, double rate, double share, Noise noise) {
  std::vector<double> rates(count, rate);
  for (double& one : rates) {
    const double normal =
        std::sqrt(-2 * std::log(1 - random.uniform())) * std::cos(2 * std::numbers::pi * random.uniform());
    const double chance = random.uniform();
    one *= 1 + share * (noise == Noise::kNormal         ? normal
                        : noise == Noise::kSlowOutliers ? 0.7 * normal - (chance < 0.1 ? 2.4 : 0)
                                                        : 0.5 * normal + (chance < 0.5 ? 0.87 : -0.87));
  }
  return rates;
}

template <class Trial>
double share_of_trials(Trial trial) {
  constexpr int kTrials = 1000;
  Random random(7);
  int hits = 0;
  for (int i = 0; i < kTrials; ++i) hits += trial(random) ? 1 : 0;
  return 1.0 * hits / kTrials;
}

TEST(Statistics, StudentsQuantilesAreTheTables) {
  EXPECT_NEAR(student_quantile(0.975, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(0.975, 4), 2.776, 1e-3);
  EXPECT_NEAR(student_quantile(0.95, 2), 2.920, 1e-3);
  EXPECT_NEAR(student_quantile(0.9995, 10), 4.587, 1e-3);
  EXPECT_NEAR(student_quantile(0.975, 1000), 1.962, 1e-3);
}

TEST(Statistics, EqualSetUpsRarelyComeOutAsDifferent) {
  for (const Noise noise : {Noise::kNormal, Noise::kSlowOutliers, Noise::kTwoSpeeds}) {
    for (const auto& [a, b] : {std::pair(2, 2), {3, 3}, {5, 5}, {3, 10}, {8, 8}}) {
      const double alarms = share_of_trials([&](Random& random) {
        const std::vector<double> first = noisy_rates(random, a, 100, 0.03, noise);
        return speed_up(first, noisy_rates(random, b, 100, 0.03, noise)).is_real();
      });
      fmt::print("noise {}, {} and {} runs: {}\n", static_cast<int>(noise), a, b, alarms);
      EXPECT_LE(alarms, 0.05);
    }
  }
}

TEST(Statistics, ASuiteOfEqualSetUpsIsNoWorse) {
  const double alarms = share_of_trials([](Random& random) {
    bool any = false;
    for (int cell = 0; cell < 10; ++cell) {
      const std::vector<double> first = noisy_rates(random, 5, 100, 0.03, Noise::kNormal);
      any |= speed_up(first, noisy_rates(random, 5, 100, 0.03, Noise::kNormal), 10).is_real();
    }
    return any;
  });
  EXPECT_LE(alarms, 0.05);
}

TEST(Statistics, FiveRepeatsFindALossOfATenthAndTheGateHolds) {
  for (const Noise noise : {Noise::kNormal, Noise::kSlowOutliers, Noise::kTwoSpeeds}) {
    const auto measure = [&](Random& random, double rate) {
      const std::vector<double> first = noisy_rates(random, 5, 100, 0.03, noise);
      return speed_up(first, noisy_rates(random, 5, rate, 0.03, noise));
    };
    const double found = share_of_trials([&](Random& random) { return measure(random, 90).is_real(); });
    fmt::print("noise {}: {}\n", static_cast<int>(noise), found);
    EXPECT_GE(found, 0.95);
    EXPECT_GE(share_of_trials([&](Random& random) { return measure(random, 90).fails_below(0.97); }), 0.95);
    EXPECT_LE(share_of_trials([&](Random& random) { return measure(random, 100).fails_below(0.97); }), 0.05);
  }
}

std::vector<StepRecord> steps_from(double first_seconds, double last_seconds) {
  std::vector<StepRecord> steps(30);
  for (int i = 0; i < 30; ++i)
    steps[i].seconds = std::lerp(first_seconds, last_seconds, i / 29.0) * (i % 2 == 0 ? 1 : 1.02);
  return steps;
}

TEST(Disturbances, EachIsNamedAndACalmRunHasNone) {
  using testing::ElementsAre;
  using testing::HasSubstr;
  const auto found = [](const std::vector<StepRecord>& steps, const CoreUsage& usage) {
    std::vector<std::string> warnings = find_disturbances(steps, sum_of(steps).seconds, {}, usage, 1);
    std::erase_if(warnings, [](const std::string& warning) { return warning.starts_with("this is a debug"); });
    return warnings;
  };
  const std::vector<StepRecord> even = steps_from(1, 1);
  EXPECT_THAT(found(even, {.seconds = 60, .busy_seconds = 60, .own_seconds = 59}), ElementsAre());
  EXPECT_THAT(found(even, {.seconds = 60, .busy_seconds = 60, .own_seconds = 45}),
              ElementsAre(HasSubstr("other processes took 25%")));
  EXPECT_THAT(found(even, {.seconds = 60, .stolen_seconds = 6}), ElementsAre(HasSubstr("hypervisor gave 10%")));
  EXPECT_THAT(found(even, {.throttled_seconds = 3}), ElementsAre(HasSubstr("quota")));
  EXPECT_THAT(found(even, {.overheatings = 1}), ElementsAre(HasSubstr("too hot")));
  EXPECT_THAT(found(steps_from(1, 1.5), {}), ElementsAre(HasSubstr("rate fell")));
  EXPECT_THAT(found(steps_from(1.5, 1), {}), ElementsAre(HasSubstr("rate rose")));
}

}  // namespace
}  // namespace cnnbench
