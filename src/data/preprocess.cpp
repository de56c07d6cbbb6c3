#include "data/preprocess.h"

#include "data/crop.h"

namespace cnnbench {
namespace {

void normalize(std::span<float> rgb, const Normalization& normalization) {
  const auto [mean, deviation] = normalization;
  const std::array scale{1 / deviation[0], 1 / deviation[1], 1 / deviation[2]};
  for (size_t i = 0; i < rgb.size(); i += 3) {
    for (size_t c = 0; c < 3; ++c) rgb[i + c] = (rgb[i + c] - mean[c]) * scale[c];
  }
}

}  // namespace

void Preprocessor::for_training(const Example& example, int64_t position, Random random, std::span<float> image) {
  const std::span<const Box> boxes = settings_.use_boxes ? std::span(example.boxes) : std::span<const Box>();
  const Pixels crop =
      decode_picture(example.picture, [&](Size size) { return distorted_crop(size, boxes, random); }, decoded_);
  const bool mirror = random.below(2) == 1;
  const ResizeMethod method = settings_.resize.value_or(static_cast<ResizeMethod>(position % 4));
  resizer_.resize(crop, mirror, method, {settings_.image_size, settings_.image_size}, image);
  if (settings_.distortions) jitter_colours(image, Jitter::draw(random, position % 2 == 1), settings_.chroma);
  normalize(image, settings_.normalization);
}

}  // namespace cnnbench
