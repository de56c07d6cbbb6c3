#include "step/schedule.h"

#include <gtest/gtest.h>

namespace cnnbench {
namespace {

void expect_rates(const Schedule& schedule, const std::vector<std::pair<int64_t, double>>& rates) {
  for (const auto& [step, rate] : rates) EXPECT_NEAR(schedule.rate_at(step), rate, 1e-5 * rate) << "step " << step;
}

TEST(Schedule, ResNetMatchesTheOriginal) {
  expect_rates({{}, DefaultSchedule::kResNet, 1'281'167, 2048}, {{0, 0},
                                                                 {1, 0.00032747},
                                                                 {3126, 1.02367},
                                                                 {3127, 1.024},
                                                                 {18767, 1.024},
                                                                 {18768, 0.1024},
                                                                 {37535, 0.01024},
                                                                 {50046, 0.001024},
                                                                 {56302, 0.0001024}});
}

TEST(Schedule, FlagsReplaceTheModelsOwn) {
  const auto with = [](const RateOptions& options) { return Schedule{options, DefaultSchedule::kResNet, 105, 10}; };
  expect_rates(with({.initial = 0.3}), {{0, 0.3}, {100'000, 0.3}});
  expect_rates(with({.initial = 1, .epochs_per_decay = 2, .decay_factor = 0.5, .minimum = 0.2}),
               {{20, 1}, {21, 0.5}, {42, 0.25}, {63, 0.2}});
  expect_rates(with({.initial = 1, .changes = {{3, 0.1}, {4, 0.01}}, .warmup_epochs = 1}),
               {{0, 0}, {5, 0.5}, {10, 1}, {30, 1}, {31, 0.1}, {42, 0.01}});
  expect_rates({{}, DefaultSchedule::kConstant, 105, 10}, {{0, 0.005}});
}

TEST(Schedule, CifarModelsMatchTheOriginal) {
  const auto of = [](DefaultSchedule schedule) { return Schedule{{}, schedule, 50'000, 128}; };
  expect_rates(of(DefaultSchedule::kCifarResNet),
               {{82 * 390, 0.1}, {82 * 390 + 1, 0.01}, {123 * 390 + 1, 0.001}, {300 * 390 + 1, 0.0002}});
  expect_rates(of(DefaultSchedule::kDenseNet),
               {{150 * 390, 0.1}, {150 * 390 + 1, 0.01}, {225 * 390 + 1, 0.001}, {300 * 390 + 1, 0.0001}});
  expect_rates(of(DefaultSchedule::kCifarAlexNet), {{39'061, 0.1}, {39'062, 0.01}, {78'124, 0.001}});
}

TEST(Schedule, CurvesRunFromTheEndOfTheWarmUpToTheLastStep) {
  using enum RateOptions::Curve;
  const auto with = [](const RateOptions& options) {
    return Schedule{options, DefaultSchedule::kResNet, 2560, 256, 130};
  };
  expect_rates(with({.initial = 1, .curve = kCosine, .warmup_epochs = 1}),
               {{5, 0.5}, {10, 1}, {50, 0.75}, {70, 0.5}, {130, 0}});
  expect_rates(with({.initial = 1, .curve = kQuadratic, .minimum = 0.2}), {{0, 1}, {65, 0.4}, {130, 0.2}});
  expect_rates(with({.curve = kCosine}), {{0, 0.128}});
}

TEST(Schedule, TheBackboneWaitsAndTheAverageWarmsUp) {
  const Schedule schedule{{.initial = 2, .last_layer_epochs = 1.5, .backbone_factor = 0.25, .average_decay = 0.9},
                          DefaultSchedule::kConstant,
                          100,
                          10};
  EXPECT_THAT(schedule.rates_at(0), testing::FieldsAre(2, 0, 0));
  EXPECT_THAT(schedule.rates_at(9), testing::FieldsAre(2, 0, 0.5));
  EXPECT_EQ(schedule.rates_at(14).backbone, 0);
  EXPECT_EQ(schedule.rates_at(15).backbone, 0.5);
  EXPECT_THAT(schedule.rates_at(1000), testing::FieldsAre(2, 0.5, 0.9));
}

TEST(Schedule, APeriodIsAtLeastOneStep) {
  expect_rates({{.initial = 1, .epochs_per_decay = 1, .decay_factor = 0.5}, DefaultSchedule::kConstant, 3, 64},
               {{0, 1}, {2, 0.25}});
}

}  // namespace
}  // namespace cnnbench
