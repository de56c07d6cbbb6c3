#include "results/statistics.h"

#include <cmath>
#include <numbers>

#include <fmt/ranges.h>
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

SpeedUp speed_up(std::span<const double> baseline, std::span<const double> other, size_t comparisons = 1) {
  return SpeedUp(gain_of(baseline, other), comparisons);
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

struct SimulatedSuite {
  // Returns whether the headline and whether any single set-up calls the sides different, as a report would.
  std::pair<bool, bool> calls(Random& random) const {
    const std::vector<double> drift = noisy_rates(random, rounds, 1, 0.2, Noise::kTwoSpeeds);
    std::vector<Gain> gains;
    for (const double share : noise_shares) {
      std::vector a = noisy_rates(random, rounds, 100, share, noise),
                  b = noisy_rates(random, rounds, 100 * gain, share, noise);
      for (int i = 0; i < rounds; ++i) a[i] *= drift[i], b[i] *= drift[i];
      gains.push_back(gain_by_round(a, b));
    }
    if (gains.size() == 1) return {SpeedUp(gains[0]).is_real(), false};
    return {SpeedUp(pooled(gains), 2).is_real(),
            std::ranges::any_of(gains, [&](const Gain& one) { return SpeedUp(one, 3 * gains.size()).is_real(); })};
  }

  std::vector<double> noise_shares;  // One for each set-up.
  int rounds;
  double gain;
  Noise noise;
};

TEST(Statistics, DriftBetweenRoundsRarelyMakesEqualSetUpsDiffer) {
  const std::vector<double> kShares[] = {{0.1}, {0.1, 0.1, 0.1, 0.1}, {0.1, 0.03, 0.01, 0.01}};
  for (const Noise noise : {Noise::kNormal, Noise::kSlowOutliers, Noise::kTwoSpeeds}) {
    for (const std::vector<double>& shares : kShares) {
      for (const int rounds : {3, 5}) {
        const double alarms = share_of_trials([&](Random& random) {
          const auto [headline, single] = SimulatedSuite{shares, rounds, 1, noise}.calls(random);
          return headline || single;
        });
        fmt::print("noise {} of {}, {} rounds: {}\n", static_cast<int>(noise), shares, rounds, alarms);
        EXPECT_LE(alarms, 0.05);
      }
    }
  }
}

TEST(Statistics, ThePooledIntervalFindsAGainThatSingleSetUpsMiss) {
  for (const Noise noise : {Noise::kNormal, Noise::kSlowOutliers, Noise::kTwoSpeeds}) {
    const SimulatedSuite suite{{0.1, 0.1, 0.1, 0.1}, 3, 1.3, noise};
    const double found = share_of_trials([&](Random& random) { return suite.calls(random).first; });
    fmt::print("noise {}: {}\n", static_cast<int>(noise), found);
    EXPECT_GE(found, noise == Noise::kSlowOutliers ? 0.9 : 0.95);  // One run in ten is then a quarter slower.
    EXPECT_LT(share_of_trials([&](Random& random) { return suite.calls(random).second; }), 0.5);
  }
}

TEST(Statistics, TheAdvisedRepeatsUsuallySettleAnOpenCase) {
  // Three rounds that show a gain of 1.1 and a noise of 10% exactly.
  const SpeedUp open({std::log(1.1), 0.1 * std::sqrt(2.0 / 3), 2, 3, true});
  const SimulatedSuite advised{{0.1}, open.repeats_to_settle().value_or(3), 1.1, Noise::kNormal};
  EXPECT_NEAR(share_of_trials([&](Random& random) { return advised.calls(random).first; }), 0.83, 0.07);
  EXPECT_FALSE(SpeedUp({0, 0.001, 4, 5, true}).repeats_to_settle());
}

TEST(Verdict, TakesItsWaitsFromAllReplicas) {
  const RankRecord ranks[] = {{.steps = 10, .compute_seconds = 8, .communication_seconds = 2},
                              {.steps = 10, .compute_seconds = 3, .input_seconds = 1, .communication_seconds = 6}};
  const StepRecord total = with_mean_waits({.step = 10, .seconds = 10, .communication_seconds = 2}, ranks);
  EXPECT_DOUBLE_EQ(total.communication_seconds, 4);
  EXPECT_DOUBLE_EQ(total.input_wait_seconds, 0.5);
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
