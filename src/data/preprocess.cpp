#include "data/preprocess.h"

#include <algorithm>
#include <cmath>

#include "data/trivial_augment.h"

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

Size Preprocessing::evaluation_size(Size picture) const {
  if (pipeline == Pipeline::kCifar) return {image_size, image_size};
  const int64_t resized = crop_fraction ? static_cast<int64_t>(image_size / *crop_fraction) : image_size * 256 / 224;
  if (squashes) return {resized, resized};
  const int64_t shorter = std::min(picture.height, picture.width);
  const auto scaled = [&](int64_t side) -> int64_t {
    if (pipeline != Pipeline::kImageNet) return resized * side / shorter;
    return static_cast<int64_t>(side * (static_cast<float>(image_size) / shorter) *
                                1.145F);  // Computed in float, as in tf_cnn_benchmarks.
  };
  return {scaled(picture.height), scaled(picture.width)};
}

Picture decode_example(const Example& example, ChooseCrop choose_crop, std::vector<uint8_t>& buffer,
                       const Appearance& appearance, Dct dct) {
  if (!example.fault.empty()) throw BadPicture(example.fault);
  if (!example.is_cifar_planes) return decode_picture(example.picture, choose_crop, buffer, appearance, dct);
  constexpr int64_t kPlane = kCifarSide * kCifarSide;
  buffer.resize(3 * kPlane);
  for (int64_t i = 0; i < 3 * kPlane; ++i) buffer[i] = example.picture[i % 3 * kPlane + i / 3];
  const Pixels whole{buffer.data(), {kCifarSide, kCifarSide}, 3 * kCifarSide};
  return {whole.crop(choose_crop(whole.size))};
}

Pixels Preprocessor::decode(const Example& example, ChooseCrop choose_crop) {
  // TensorFlow's ImageNet pipelines ask libjpeg for its fast transform.
  const bool fast = settings_.pipeline == Pipeline::kImageNet || settings_.pipeline == Pipeline::kOfficialModels;
  const Picture picture =
      decode_example(example, choose_crop, decoded_, settings_.appearance, fast ? Dct::kFast : Dct::kExact);
  traits_ = picture.traits;
  return picture;
}

ResizeMethod Preprocessor::method_at(int64_t position) const {
  return settings_.resize.value_or(static_cast<ResizeMethod>(position % 4));
}

void Preprocessor::take_square(const Example& example, int64_t position, Random* random,
                               const Normalization& normalization, std::span<float> image) {
  const Pixels whole = decode(example, whole_picture);
  const Size size = settings_.evaluation_size(whole.size);
  const int64_t side = settings_.image_size;
  const auto margin = [&](int64_t length) -> int64_t {
    if (random != nullptr) return random->below(length - side + 1);
    // Python rounds halves to even.
    return settings_.pipeline == Pipeline::kTorchvision ? std::llrint((length - side) / 2.0) : (length - side) / 2;
  };
  const Rectangle square{margin(size.height), margin(size.width), side, side};
  const bool mirror = random != nullptr && random->below(2) == 1;
  resizer_.resize(whole, mirror, method_at(position), size, square, image, normalization);
}

void Preprocessor::take_random_crop(const Example& example, int64_t position, Random& random,
                                    const Normalization& normalization, std::span<float> image) {
  const bool is_torchvision = settings_.pipeline == Pipeline::kTorchvision || settings_.crop_area;
  if (settings_.pipeline == Pipeline::kFlowers && !is_torchvision)
    return take_square(example, position, &random, normalization, image);
  const std::span<const Box> boxes = settings_.use_boxes ? std::span(example.boxes) : std::span<const Box>();
  const Pixels crop = decode(example, [&](Size size) {
    return is_torchvision ? torchvision_crop(size, random, settings_.crop_area.value_or(AreaRange()))
                          : distorted_crop(size, boxes, random);
  });
  const int64_t side = settings_.image_size;
  resizer_.resize(crop, random.below(2) == 1, method_at(position), {side, side}, {0, 0, side, side}, image,
                  normalization);
}

// Pads the picture with four black pixels on each side, takes a random crop, and mirrors it half of the time.
void Preprocessor::shift_and_mirror(Random& random, std::span<float> image) {
  const int64_t side = settings_.image_size;
  const int64_t down = random.below(9) - 4;
  const int64_t right = random.below(9) - 4;
  const bool mirror = random.below(2) == 1;
  unchanged_.assign(image.begin(), image.end());
  std::ranges::fill(image, 0.0F);
  for (int64_t y = std::max<int64_t>(-down, 0); y < std::min(side, side - down); ++y) {
    for (int64_t x = std::max<int64_t>(-right, 0); x < std::min(side, side - right); ++x) {
      std::copy_n(&unchanged_[3 * ((y + down) * side + x + right)], 3,
                  &image[3 * (y * side + (mirror ? side - 1 - x : x))]);
    }
  }
}

void Preprocessor::for_training(const Example& example, int64_t position, Random random, std::span<float> image) {
  // Distortions work on pixel values. Without them, the resize normalises as it writes.
  const bool is_distorted = settings_.distortions || settings_.trivial_augment;
  const Normalization& in_resize = is_distorted ? kUnchanged : settings_.normalization;
  if (settings_.pipeline == Pipeline::kCifar && !settings_.crop_area) {
    take_square(example, position, nullptr, in_resize, image);
    if (settings_.distortions) shift_and_mirror(random, image);
  } else {
    take_random_crop(example, position, random, in_resize, image);
    if (settings_.distortions) jitter_colours(image, Jitter::draw(random, position % 2 == 1), settings_.chroma);
  }
  if (settings_.trivial_augment) augment(image, settings_.image_size, Augmentation::draw(random), unchanged_);
  if (is_distorted) normalize(image, settings_.normalization);
}

void Preprocessor::for_evaluation(const Example& example, int64_t position, std::span<float> image) {
  take_square(example, position, nullptr, settings_.normalization, image);
}

}  // namespace cnnbench
