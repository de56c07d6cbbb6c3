#pragma once

#include <array>
#include <optional>
#include <span>

#include "data/colour.h"
#include "data/resize.h"
#include "data/source.h"

namespace cnnbench {

// (value - mean) / deviation for each of R, G and B, from values in 0..255.
struct Normalization {
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
};
inline constexpr Normalization kToUnitRange{{127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}};
inline constexpr Normalization kSubtractMeans{{123.68F, 116.78F, 103.94F}, {1, 1, 1}};

struct Preprocessing {
  int64_t image_size = 224;
  bool use_boxes = true;
  std::optional<ResizeMethod> resize = ResizeMethod::kBilinear;  // Nothing means each method in turn.
  bool distortions = false;
  Chroma chroma = Chroma::kYiq;
  Normalization normalization = kToUnitRange;

  int64_t values_per_image() const { return image_size * image_size * 3; }
};

// Turns stored pictures into a model's input. Keeps its buffers between pictures, so give each thread its own.
class Preprocessor {
 public:
  explicit Preprocessor(const Preprocessing& settings) : settings_(settings) {}

  // A random crop, mirrored half of the time, resized, jittered if asked, and normalised. `position` is the example's
  // place in the stream, which the original's alternating choices go by. Throws BadPicture.
  void for_training(const Example& example, int64_t position, Random random, std::span<float> image);

 private:
  Preprocessing settings_;
  std::vector<uint8_t> decoded_;
  Resizer resizer_;
};

}  // namespace cnnbench
