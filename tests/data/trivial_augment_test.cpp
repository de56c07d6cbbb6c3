#include "data/trivial_augment.h"

#include <set>

#include <rapidcheck/gtest.h>

#include "support/files.h"

namespace cnnbench {
namespace {

using Operation = Augmentation::Operation;

// Changes a grey picture, and returns its red channel.
std::vector<float> augmented(const std::vector<float>& grey, Operation operation, double strength) {
  std::vector<float> rgb, scratch, red;
  for (const float value : grey) rgb.insert(rgb.end(), 3, value);
  augment(rgb, std::lround(std::sqrt(grey.size())), {operation, strength}, scratch);
  for (size_t i = 0; i < rgb.size(); i += 3) red.push_back(rgb[i]);
  return red;
}

auto is_about(const std::vector<float>& values) { return testing::Pointwise(testing::FloatNear(0.01F), values); }

TEST(TrivialAugment, EachOperationFollowsItsDefinition) {
  const std::vector<float> ramp{10, 20, 30, 40, 180, 60, 70, 80, 50};
  const auto of_ramp = [&](Operation operation, double strength) { return augmented(ramp, operation, strength); };
  EXPECT_THAT(of_ramp(Operation::kRotate, 90.0 / 135), is_about({30, 60, 50, 20, 180, 80, 10, 40, 70}));
  EXPECT_THAT(of_ramp(Operation::kTranslateX, 0.04), is_about({0, 10, 20, 0, 40, 180, 0, 70, 80}));
  EXPECT_THAT(of_ramp(Operation::kTranslateY, -0.07), is_about({70, 80, 50, 0, 0, 0, 0, 0, 0}));
  EXPECT_THAT(of_ramp(Operation::kShearX, 2 / 0.99), is_about({20, 30, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_THAT(of_ramp(Operation::kShearY, 2 / 0.99), is_about({40, 0, 0, 70, 0, 0, 0, 0, 0}));
  EXPECT_THAT(of_ramp(Operation::kBrightness, 1 / 0.99), is_about({20, 40, 60, 80, 255, 120, 140, 160, 100}));
  EXPECT_THAT(of_ramp(Operation::kContrast, -0.5 / 0.99), is_about({35, 40, 45, 50, 120, 60, 65, 70, 55}));
  EXPECT_THAT(of_ramp(Operation::kSharpness, -1 / 0.99), is_about({10, 20, 30, 40, 1260 / 13.0F, 60, 70, 80, 50}));
  EXPECT_THAT(of_ramp(Operation::kPosterize, 1), is_about({0, 0, 0, 0, 128, 0, 64, 64, 0}));
  EXPECT_THAT(of_ramp(Operation::kSolarize, -0.7), is_about({10, 20, 30, 40, 75, 60, 70, 175, 50}));
  EXPECT_THAT(of_ramp(Operation::kAutoContrast, 0), is_about({0, 15, 30, 45, 255, 75, 90, 105, 60}));

  std::vector<float> quarters;
  for (const float level : {5, 6, 7, 9}) quarters.insert(quarters.end(), 1024, level);
  const std::vector<float> equalized = augmented(quarters, Operation::kEqualize, 0);
  EXPECT_THAT(std::set(equalized.begin(), equalized.end()), testing::ElementsAre(0, 85, 171, 255));

  std::vector<float> red{200, 0, 0}, scratch;
  augment(red, 1, {Operation::kColour, -1 / 0.99}, scratch);
  EXPECT_THAT(red, is_about({59.8F, 59.8F, 59.8F}));
}

TEST(TrivialAugment, DrawsEveryOperationInBothDirections) {
  std::set<std::pair<Operation, bool>> seen;
  Random random(1);
  for (int i = 0; i < 1000; ++i) {
    const Augmentation drawn = Augmentation::draw(random);
    seen.emplace(drawn.operation, drawn.strength < 0);
  }
  EXPECT_EQ(seen.size(), 28);
}

RC_GTEST_PROP(TrivialAugment, KeepsAnyPictureInTheRangeOfBytes, (uint32_t seed, bool is_flat)) {
  Random random(seed);
  const int64_t side = 1 + random.below(20);
  std::vector<float> rgb(3 * side * side), scratch;
  for (float& value : rgb) value = is_flat ? 255 : random.uniform(0, 255);
  augment(rgb, side, Augmentation::draw(random), scratch);
  for (const float value : rgb) RC_ASSERT(value >= 0 && value < 255.01F);
}

}  // namespace
}  // namespace cnnbench
