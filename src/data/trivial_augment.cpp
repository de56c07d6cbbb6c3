#include "data/trivial_augment.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace cnnbench {
namespace {

// A pixel at (x, y) takes its value from (xx x + xy y + x0, yx x + yy y + y0). All are measured from `origin`.
struct Affine {
  double xx = 1, xy = 0, x0 = 0;
  double yx = 0, yy = 1, y0 = 0;
  double origin = -0.5;  // The top left corner of the picture.
};

void warp(std::span<float> rgb, int64_t side, const Affine& map, std::vector<float>& old) {
  old.assign(rgb.begin(), rgb.end());
  std::ranges::fill(rgb, 0.0F);
  for (int64_t y = 0; y < side; ++y) {
    for (int64_t x = 0; x < side; ++x) {
      const double from_x = map.xx * (x - map.origin) + map.xy * (y - map.origin) + map.x0 + map.origin;
      const double from_y = map.yx * (x - map.origin) + map.yy * (y - map.origin) + map.y0 + map.origin;
      const int64_t left = std::floor(from_x), top = std::floor(from_y);
      for (int64_t row = std::max<int64_t>(top, 0); row < std::min(top + 2, side); ++row) {
        for (int64_t column = std::max<int64_t>(left, 0); column < std::min(left + 2, side); ++column) {
          const float weight = (1 - std::abs(from_x - column)) * (1 - std::abs(from_y - row));
          for (int c = 0; c < 3; ++c) rgb[3 * (y * side + x) + c] += weight * old[3 * (row * side + column) + c];
        }
      }
    }
  }
}

float grey_of(const float* pixel) { return 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2]; }

// Multiplies each value's distance from base(its index), which is a duller picture.
template <class Base>
void enhance(std::span<float> rgb, float factor, Base base) {
  for (size_t i = 0; i < rgb.size(); ++i) {
    const float dull = base(i);
    rgb[i] = std::clamp(dull + factor * (rgb[i] - dull), 0.0F, 255.0F);
  }
}

void change_mean_contrast(std::span<float> rgb, float factor) {
  double sum = 0;
  for (size_t i = 0; i < rgb.size(); i += 3) sum += grey_of(&rgb[i]);
  enhance(rgb, factor, [mean = 3 * sum / rgb.size()](size_t) { return mean; });
}

// The border stays as it is.
void change_sharpness(std::span<float> rgb, int64_t side, float factor, std::vector<float>& smooth) {
  smooth.assign(rgb.begin(), rgb.end());
  for (int64_t y = 1; y < side - 1; ++y) {
    for (int64_t i = 3 * (y * side + 1); i < 3 * (y * side + side - 1); ++i) {
      float sum = 4 * rgb[i];
      for (const int64_t middle : {i - 3 * side, i, i + 3 * side})
        sum += rgb[middle - 3] + rgb[middle] + rgb[middle + 3];
      smooth[i] = sum / 13;
    }
  }
  enhance(rgb, factor, [&](size_t i) { return smooth[i]; });
}

using Levels = std::array<int64_t, 256>;

int level_of(float value) { return std::lrint(std::clamp(value, 0.0F, 255.0F)); }

// Rounds the values to bytes. In each channel, `table_for` turns their histogram into the new value of each byte.
template <class TableFor>
void map_levels(std::span<float> rgb, TableFor table_for) {
  for (size_t c = 0; c < 3; ++c) {
    Levels histogram{};
    for (size_t i = c; i < rgb.size(); i += 3) ++histogram[level_of(rgb[i])];
    const Levels table = table_for(histogram);
    for (size_t i = c; i < rgb.size(); i += 3) rgb[i] = table[level_of(rgb[i])];
  }
}

template <class Function>
Levels table_of(Function function) {
  Levels table{};
  for (int level = 0; level < 256; ++level) table[level] = std::clamp<int64_t>(function(level), 0, 255);
  return table;
}

std::pair<int, int> lowest_and_highest(const Levels& histogram) {
  int low = 0, high = 255;
  while (histogram[low] == 0) ++low;
  while (histogram[high] == 0) --high;
  return {low, high};
}

Levels stretched(const Levels& histogram) {
  const auto [low, high] = lowest_and_highest(histogram);
  return table_of([&](int level) { return low == high ? level : (level - low) * 255 / (high - low); });
}

// As in Pillow, the highest level does not count.
Levels equalized(const Levels& histogram) {
  Levels below{};
  std::exclusive_scan(histogram.begin(), histogram.end(), below.begin(), int64_t{0});
  const int64_t step = below[lowest_and_highest(histogram).second] / 255;
  return table_of([&](int level) { return step == 0 ? level : (below[level] + step / 2) / step; });
}

}  // namespace

Augmentation Augmentation::draw(Random& random) {
  const auto operation = static_cast<Operation>(random.below(static_cast<int>(Operation::kEqualize) + 1));
  const double size = random.below(31) / 30.0;
  return {operation, random.below(2) == 1 ? -size : size};
}

void augment(std::span<float> rgb, int64_t side, const Augmentation& augmentation, std::vector<float>& scratch) {
  using enum Augmentation::Operation;
  const double strength = augmentation.strength, size = std::abs(strength);
  const double angle = strength * 135 / 180 * std::numbers::pi;
  const float factor = 1 + 0.99 * strength;
  const auto map_each = [&](auto function) { map_levels(rgb, [&](const Levels&) { return table_of(function); }); };
  switch (augmentation.operation) {
    case kShearX:
      return warp(rgb, side, {.xy = 0.99 * strength}, scratch);
    case kShearY:
      return warp(rgb, side, {.yx = 0.99 * strength}, scratch);
    case kTranslateX:
      return warp(rgb, side, {.x0 = -std::trunc(32 * strength)}, scratch);
    case kTranslateY:
      return warp(rgb, side, {.y0 = -std::trunc(32 * strength)}, scratch);
    case kRotate:
      return warp(rgb, side,
                  {std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0, (side - 1) / 2.0},
                  scratch);
    case kBrightness:
      return enhance(rgb, factor, [](size_t) { return 0.0F; });
    case kColour:
      scratch.assign(rgb.begin(), rgb.end());
      return enhance(rgb, factor, [&](size_t i) { return grey_of(&scratch[i - i % 3]); });
    case kContrast:
      return change_mean_contrast(rgb, factor);
    case kSharpness:
      return change_sharpness(rgb, side, factor, scratch);
    case kPosterize:
      return map_each([dropped = std::lround(6 * size)](int level) { return level >> dropped << dropped; });
    case kSolarize:
      return map_each([&](int level) { return level < 255 * (1 - size) ? level : 255 - level; });
    case kAutoContrast:
      return map_levels(rgb, stretched);
    case kEqualize:
      return map_levels(rgb, equalized);
    case kIdentity:
      break;
  }
}

}  // namespace cnnbench
