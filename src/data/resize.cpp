#include "data/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace cnnbench {
namespace {

// Keys' cubic with A = -0.75.
float cubic(float distance) {
  constexpr float kA = -0.75F;
  const float x = std::abs(distance);
  return x <= 1 ? ((kA + 2) * x - (kA + 3)) * x * x + 1 : ((kA * x - 5 * kA) * x + 8 * kA) * x - 4 * kA;
}

// The share of input `cell` in the output that starts at `position` and is `scale` inputs long.
float weight_of(ResizeMethod method, float cell, float position, float scale) {
  switch (method) {
    case ResizeMethod::kNearest:
      return 1;
    case ResizeMethod::kBilinear:
      return 1 - std::abs(cell - position);
    case ResizeMethod::kBicubic:
      return cubic(cell - std::rint(position * 1024) / 1024);  // TensorFlow looks the weights up in 1024 steps.
    case ResizeMethod::kArea:
      return std::max(std::min(cell + 1, position + scale) - std::max(cell, position), 0.0F) / scale;
  }
  return 0;
}

// An RGB pixel and one float beyond it, which makes one SIMD register on every CPU.
using PaddedPixel = float __attribute__((vector_size(4 * sizeof(float))));

}  // namespace

void Resizer::Taps::set(ResizeMethod method, int64_t inputs, int64_t outputs) {
  const float scale = static_cast<float>(inputs) / outputs;
  count = method == ResizeMethod::kNearest    ? 1
          : method == ResizeMethod::kBilinear ? 2
          : method == ResizeMethod::kBicubic  ? 4
                                              : static_cast<int64_t>(std::ceil(scale)) + 1;
  cells.clear();
  weights.clear();
  for (int64_t output = 0; output < outputs; ++output) {
    const float position = output * scale;
    const int64_t first = static_cast<int64_t>(position) - (method == ResizeMethod::kBicubic ? 1 : 0);
    for (int64_t cell = first; cell < first + count; ++cell) {
      cells.push_back(std::clamp<int64_t>(cell, 0, inputs - 1));
      weights.push_back(weight_of(method, cell, position, scale));
    }
  }
}

// Rows are blended first, because that pass runs along memory.
void Resizer::resize(const Pixels& source, bool mirror, ResizeMethod method, Size size, std::span<float> output) {
  rows_.set(method, source.size.height, size.height);
  columns_.set(method, source.size.width, size.width);
  if (mirror) {
    for (int32_t& cell : columns_.cells) cell = source.size.width - 1 - cell;
  }

  const int64_t values = 3 * source.size.width;
  for (int64_t y = 0; y < size.height; ++y) {
    line_.assign(values + 1, 0);
    float* line = line_.data();
    for (int64_t tap = y * rows_.count; tap < (y + 1) * rows_.count; ++tap) {
      const uint8_t* row = source.row(rows_.cells[tap]);
      const float weight = rows_.weights[tap];
#pragma omp simd
      for (int64_t i = 0; i < values; ++i) line[i] += weight * row[i];
    }
    for (int64_t x = 0; x < size.width; ++x) {
      PaddedPixel sum{};
      for (int64_t tap = x * columns_.count; tap < (x + 1) * columns_.count; ++tap) {
        PaddedPixel pixel;
        std::memcpy(&pixel, line + 3 * columns_.cells[tap], sizeof(pixel));
        sum += columns_.weights[tap] * pixel;
      }
      std::memcpy(&output[3 * (y * size.width + x)], &sum, 3 * sizeof(float));
    }
  }
}

}  // namespace cnnbench
