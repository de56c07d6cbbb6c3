#include "data/preprocess.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include <rapidcheck.h>

#include "base/file.h"
#include "data/crop.h"
#include "support/files.h"

namespace cnnbench {
namespace {

auto near(const std::vector<float>& expected, float tolerance = 2e-3F) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

// Resizes a line of grey pixels that lies along either axis.
std::vector<float> resize_line(ResizeMethod method, int64_t length, bool upright, bool mirror = false) {
  std::vector<uint8_t> rgb;
  for (const uint8_t grey : {0, 10, 40, 90, 160}) rgb.insert(rgb.end(), 3, grey);
  std::vector<float> output(3 * length);
  const Pixels source = upright ? Pixels{rgb.data(), {5, 1}, 3} : Pixels{rgb.data(), {1, 5}, 15};
  const Size size = upright ? Size{length, 1} : Size{1, length};
  Resizer().resize(source, mirror, method, size, {0, 0, size.height, size.width}, output);
  std::vector<float> blue(length);
  for (int64_t i = 0; i < length; ++i) blue[i] = output[3 * i + 2];
  return blue;
}

TEST(Resize, MatchesTensorFlow1) {
  using enum ResizeMethod;
  for (const bool upright : {false, true}) {
    EXPECT_THAT(resize_line(kNearest, 3, upright), near({0, 10, 90}));
    EXPECT_THAT(resize_line(kNearest, 8, upright), near({0, 0, 10, 10, 40, 90, 90, 160}));
    EXPECT_THAT(resize_line(kBilinear, 3, upright), near({0, 30, 113.333}));
    EXPECT_THAT(resize_line(kBilinear, 8, upright), near({0, 6.25, 17.5, 36.25, 65, 98.75, 142.5, 160}));
    EXPECT_THAT(resize_line(kBicubic, 3, upright), near({0, 25.565, 117.568}));
    EXPECT_THAT(resize_line(kBicubic, 8, upright), near({0, 3.101, 16.094, 33.379, 61.25, 100.903, 145.898, 167.69}));
    EXPECT_THAT(resize_line(kArea, 3, upright), near({4, 44, 132}));
    EXPECT_THAT(resize_line(kArea, 8, upright), near({0, 4, 10, 34, 50, 90, 132, 160}));
  }
  EXPECT_THAT(resize_line(kBilinear, 3, false, true), near({160, 56.667, 6.667})) << "mirrored before it is resized";
}

TEST(Resize, AntialiasedMatchesPillow) {
  for (const bool upright : {false, true}) {
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiased, 2, upright), near({17.2727, 97.2727}));
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiased, 3, upright), near({4.2857, 44.4444, 130}));
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiased, 5, upright), near({0, 10, 40, 90, 160}));
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiased, 8, upright),
                near({0, 4.375, 11.875, 30.625, 55.625, 86.875, 129.375, 160}));
  }
}

// Pillow resized a picture of floats for these values. The first of the eight is clipped, as it would be in bytes.
TEST(Resize, AntialiasedBicubicMatchesPillow) {
  for (const bool upright : {false, true}) {
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiasedBicubic, 2, upright), near({11.351, 102.809}));
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiasedBicubic, 3, upright), near({1.692, 41.953, 133.385}));
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiasedBicubic, 5, upright), near({0, 10, 40, 90, 160}));
    EXPECT_THAT(resize_line(ResizeMethod::kAntialiasedBicubic, 8, upright),
                near({0, 2.437, 11.289, 28.477, 53.477, 86.289, 134.882, 165.037}));
  }
}

TEST(Resize, EvaluationSizesMatchEachPipeline) {
  using testing::FieldsAre;
  EXPECT_THAT(Preprocessing{}.evaluation_size({375, 500}), FieldsAre(256, 341));
  EXPECT_THAT(Preprocessing{}.evaluation_size({500, 333}), FieldsAre(385, 256));
  EXPECT_EQ(Preprocessing{.image_size = 227}.evaluation_size({375, 500}).height, 259);
  EXPECT_EQ(Preprocessing{.image_size = 299}.evaluation_size({375, 500}).height, 342);
  EXPECT_THAT(Preprocessing{Pipeline::kTorchvision}.evaluation_size({500, 333}), FieldsAre(384, 256));
  const Preprocessing timm{.pipeline = Pipeline::kTorchvision, .crop_fraction = 0.95};
  EXPECT_THAT(timm.evaluation_size({375, 500}), FieldsAre(235, 313));
}

TEST(Crop, AreasAreDistributedAsInTorchvision) {
  Random random(1);
  double sum = 0;
  for (int i = 0; i < 10'000; ++i) {
    const Rectangle crop = torchvision_crop({375, 500}, random);
    sum += crop.height * crop.width / (375.0 * 500);
  }
  EXPECT_NEAR(sum / 10'000, 0.435, 0.01);
  EXPECT_THAT(torchvision_crop({3, 900}, random), testing::FieldsAre(0, 448, 3, 4)) << "too thin for any try";
}

TEST(Crop, AreasAreDistributedAsInTensorFlow) {
  Random random(1);
  std::vector<double> areas(6000);
  for (double& area : areas) {
    const Rectangle crop = distorted_crop({375, 500}, {}, random);
    area = crop.height * crop.width / (375.0 * 500);
    EXPECT_NEAR(1.0 * crop.width / crop.height, 1.04, 0.295);
  }
  std::ranges::sort(areas);
  EXPECT_GE(areas.front(), 0.1);
  EXPECT_LT(areas.front(), 0.102);
  EXPECT_GT(areas.back(), 0.97);
  EXPECT_NEAR(std::accumulate(areas.begin(), areas.end(), 0.0) / areas.size(), 0.39, 0.015);
  EXPECT_NEAR(areas[areas.size() / 2], 0.36, 0.02);
}

TEST(Crop, CoversATenthOfABox) {
  Random random(1);
  const std::array boxes{Box{0.9F, 0.9F, 1, 1}, Box{0.1F, 0.1F, 0.1F, 0.1F}};
  for (int i = 0; i < 200; ++i) {
    const Rectangle crop = distorted_crop({1000, 1000}, boxes, random);
    const int64_t rows = crop.top + crop.height - 899;
    EXPECT_GT(rows, 0);
    EXPECT_GE(rows * (crop.left + crop.width - 899), 1000);
  }
}

TEST(Crop, LiesWithinAnyPicture) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const Size size{*rc::gen::inRange(1, 300), *rc::gen::inRange(1, 300)};
    Random random(seed);
    const Rectangle crop = seed % 2 == 0 ? distorted_crop(size, {}, random) : torchvision_crop(size, random);
    RC_ASSERT(crop.top >= 0 && crop.height >= 1 && crop.top + crop.height <= size.height);
    RC_ASSERT(crop.left >= 0 && crop.width >= 1 && crop.left + crop.width <= size.width);
  }));
}

std::vector<float> jittered(std::vector<float> rgb, const Jitter& jitter, Chroma chroma) {
  jitter_colours(rgb, jitter, chroma);
  return rgb;
}

TEST(Colour, EachJitterFollowsItsDefinition) {
  using enum Chroma;
  const std::vector<float> two{200, 100, 50, 0, 20, 250};
  EXPECT_THAT(jittered(two, {}, kYiq), near(two));
  EXPECT_THAT(jittered(two, {.brightness = 10}, kHsv), near({210, 110, 60, 10, 30, 255}));
  EXPECT_THAT(jittered(two, {.contrast = 0.5}, kHsv), near({150, 80, 100, 50, 40, 200}));
  EXPECT_THAT(jittered({200, 100, 50}, {.saturation = 0.5}, kHsv), near({200, 150, 125}));
  EXPECT_THAT(jittered({200, 100, 50}, {.saturation = 1.5}, kHsv), near({200, 66.667, 0}));
  EXPECT_THAT(jittered({200, 100, 50}, {.hue = 1 / 3.0F}, kHsv), near({50, 200, 100}));
  EXPECT_THAT(jittered({200, 100, 50}, {.saturation = 0}, kYiq), near({124.2, 124.2, 124.2}));
  EXPECT_THAT(jittered({200, 100, 50}, {.hue = 1}, kYiq), near({48.4, 148.4, 198.4}, 0.01F))
      << "half a turn mirrors about Y";
  EXPECT_NE(jittered(two, {.contrast = 0.5, .saturation = 1.5, .contrast_first = true}, kHsv),
            jittered(two, {.contrast = 0.5, .saturation = 1.5}, kHsv));
}

// Red is the column and green the row, each counted from 1.
Example coordinates() {
  Example example{.picture = std::string(3072, '\0'), .is_cifar_planes = true};
  for (int i = 0; i < 1024; ++i) {
    example.picture[i] = static_cast<char>(1 + i % 32);
    example.picture[1024 + i] = static_cast<char>(1 + i / 32);
  }
  return example;
}

TEST(Preprocessor, EvaluationTakesTheMiddle) {
  std::vector<float> image(28 * 28 * 3);  // 28 * 1.145 is 32, so nothing is resized.
  Preprocessor({.image_size = 28, .normalization = kUnchanged}).for_evaluation(coordinates(), 0, image);
  EXPECT_THAT(std::span(image).first(3), near({3, 3, 0}));
  EXPECT_THAT(std::span(image).last(3), near({30, 30, 0}));
}

TEST(Preprocessor, CifarIsShiftedAndMirroredOnlyWithDistortions) {
  std::vector<float> image(3072);
  const auto middles = [&](bool distortions) {
    Preprocessor preprocessor(
        {.pipeline = Pipeline::kCifar, .image_size = 32, .distortions = distortions, .normalization = kUnchanged});
    std::set<std::array<float, 3>> seen;
    for (int i = 0; i < 2000; ++i) {
      preprocessor.for_training(coordinates(), i, Random(i), image);
      const float* middle = &image[3 * (16 * 32 + 16)];
      seen.insert({middle[1], middle[0], middle[3] - middle[0]});
      const int rows_of_padding = static_cast<int>(std::abs(middle[1] - 17));
      EXPECT_EQ(std::ranges::count_if(std::views::iota(0, 32), [&](int y) { return image[3 * (32 * y + 16)] == 0; }),
                rows_of_padding);
    }
    return seen;
  };
  EXPECT_THAT(middles(false), testing::ElementsAre(std::array<float, 3>{17, 17, 1}));
  EXPECT_EQ(middles(true).size(), 9 * 9 * 2);
}

TEST(Preprocessor, NormalizesEachChannel) {
  const Example example{read_file(fixture("images/tiny_1x1.JPEG"))};  // 168, 104, 60
  std::vector<float> image(3);
  Preprocessor({.image_size = 1}).for_training(example, 0, Random(1), image);
  EXPECT_THAT(image, near({168 / 127.5 - 1, 104 / 127.5 - 1, 60 / 127.5 - 1}));
  Preprocessor({.image_size = 1, .normalization = kSubtractMeans}).for_training(example, 0, Random(1), image);
  EXPECT_THAT(image, near({168 - 123.68, 104 - 116.78, 60 - 103.94}));
}

}  // namespace
}  // namespace cnnbench
