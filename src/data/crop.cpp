#include "data/crop.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace cnnbench {
namespace {

constexpr int kTries = 100;
constexpr double kLeastArea = 0.05;
constexpr double kLeastCover = 0.1;

// The height is drawn uniformly, not the area.
std::optional<Rectangle> propose(Size picture, Random& random) {
  const double ratio = random.uniform(0.75, 1.33);
  const double area = 1.0 * picture.height * picture.width;
  const auto width_for = [&](int64_t height) { return std::llrint(height * ratio); };

  int64_t highest = std::min<int64_t>(std::llrint(std::sqrt(area / ratio)), picture.height);
  highest = std::min<int64_t>(highest, (picture.width + 0.5) / ratio);
  const int64_t lowest = std::min<int64_t>(std::llrint(std::sqrt(kLeastArea * area / ratio)), highest);
  int64_t height = lowest + random.below(highest - lowest + 1);
  if (height * width_for(height) < kLeastArea * area) ++height;
  if (height * width_for(height) > area) --height;
  const int64_t width = width_for(height);
  if (height * width < kLeastArea * area || height > picture.height || width > picture.width) return std::nullopt;

  const auto offset = [&](int64_t slack) { return slack > 0 ? random.below(slack) : 0; };
  return Rectangle{offset(picture.height - height), offset(picture.width - width), height, width};
}

bool covers(const Rectangle& crop, const Box& box, Size picture) {
  const auto top = static_cast<int64_t>(box.top * picture.height);
  const auto left = static_cast<int64_t>(box.left * picture.width);
  const auto bottom = static_cast<int64_t>(box.bottom * picture.height);
  const auto right = static_cast<int64_t>(box.right * picture.width);
  const int64_t rows = std::min(bottom, crop.top + crop.height) - std::max(top, crop.top);
  const int64_t columns = std::min(right, crop.left + crop.width) - std::max(left, crop.left);
  return rows > 0 && columns > 0 && rows * columns >= kLeastCover * ((bottom - top) * (right - left));
}

}  // namespace

Rectangle distorted_crop(Size picture, std::span<const Box> boxes, Random& random) {
  static constexpr Box kWhole[] = {{0, 0, 1, 1}};
  if (boxes.empty()) boxes = kWhole;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const std::optional<Rectangle> crop = propose(picture, random);
    if (crop && std::ranges::any_of(boxes, [&](const Box& box) { return covers(*crop, box, picture); })) return *crop;
  }
  return {0, 0, picture.height, picture.width};
}

Rectangle torchvision_crop(Size picture, Random& random, AreaRange range) {
  constexpr double kWidest = 4.0 / 3;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = random.uniform(range.least, range.most) * picture.height * picture.width;
    const double ratio = std::pow(kWidest, random.uniform(-1, 1));
    const int64_t height = std::llrint(std::sqrt(area / ratio));
    const int64_t width = std::llrint(std::sqrt(area * ratio));
    if (height > 0 && height <= picture.height && width > 0 && width <= picture.width) {
      return {random.below(picture.height - height + 1), random.below(picture.width - width + 1), height, width};
    }
  }
  const int64_t height = std::min<int64_t>(picture.height, std::llrint(picture.width * kWidest));
  const int64_t width = std::min<int64_t>(picture.width, std::llrint(picture.height * kWidest));
  return {(picture.height - height) / 2, (picture.width - width) / 2, height, width};
}

}  // namespace cnnbench
