#pragma once

// Resizes pictures with the methods of TensorFlow 1 and Pillow.

#include <span>
#include <vector>

#include "data/blend.h"

namespace cnnbench {

// The first four have TensorFlow 1's geometry: output i samples input position i * (input size / output size), with no
// half-pixel offset and no anti-aliasing, and positions past the edge repeat it.
enum class ResizeMethod {
  kNearest,
  kBilinear,
  kBicubic,
  kArea,
  kAntialiased,         // Pillow's bilinear: pixel centres are aligned, and the filter widens as the picture shrinks.
  kAntialiasedBicubic,  // Pillow's bicubic, with the same geometry.
};

// Keeps its tables between pictures, so give each thread its own.
class Resizer {
 public:
  // Mirrors `source` left to right if asked, resizes it to `size`, and writes `window` of the result as float RGB.
  // Nothing is rounded. Only Pillow's bicubic is clipped to the range of a byte, as Pillow clips it.
  void resize(const Pixels& source, bool mirror, ResizeMethod method, Size size, const Rectangle& window,
              std::span<float> output, const Normalization& normalization = kUnchanged);

 private:
  Taps rows_;
  Taps columns_;
  std::vector<float> line_;
};

// Resizes a picture in proportion, with Pillow's bilinear filter, and rounds it into `buffer`.
Pixels shrink(const Pixels& source, int64_t longer_side, std::vector<uint8_t>& buffer);

}  // namespace cnnbench
