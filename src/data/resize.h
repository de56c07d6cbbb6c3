#pragma once

#include <span>
#include <vector>

#include "data/picture.h"

namespace cnnbench {

// With TensorFlow 1's geometry: output i samples input position i * (input size / output size), with no half-pixel
// offset and no anti-aliasing, and positions past the edge repeat it.
enum class ResizeMethod { kNearest, kBilinear, kBicubic, kArea };

// Keeps its tables between pictures, so give each thread its own.
class Resizer {
 public:
  // Mirrors `source` left to right if asked, resizes it, and writes float RGB, neither rounded nor clipped.
  void resize(const Pixels& source, bool mirror, ResizeMethod method, Size size, std::span<float> output);

 private:
  // Along one axis, each output is a weighted sum of `count` inputs.
  struct Taps {
    void set(ResizeMethod method, int64_t inputs, int64_t outputs);

    int64_t count = 0;
    std::vector<int32_t> cells;
    std::vector<float> weights;
  };

  Taps rows_;
  Taps columns_;
  std::vector<float> line_;
};

}  // namespace cnnbench
