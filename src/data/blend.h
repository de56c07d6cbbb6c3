#pragma once

// Does the arithmetic of a resize with the CPU's widest SIMD instructions.

#include <array>
#include <span>
#include <vector>

#include "data/pictures/picture.h"

namespace cnnbench {

// Maps each of R, G and B from 0..255 to (value - mean) / deviation.
struct Normalization {
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
};
inline constexpr Normalization kUnchanged{{0, 0, 0}, {1, 1, 1}};

// Along one axis, each output is a weighted sum of `count` inputs.
struct Taps {
  int64_t outputs() const { return std::ssize(cells) / count; }

  int64_t count = 0;
  std::vector<int32_t> cells;
  std::vector<float> weights;
};

// `line` is scratch space for one row of `source` plus one float.
void blend(const Pixels& source, const Taps& rows, const Taps& columns, const Normalization& normalization, float* line,
           float* output);

// Rounds and clips.
void round_to_bytes(std::span<const float> values, uint8_t* bytes);

}  // namespace cnnbench
