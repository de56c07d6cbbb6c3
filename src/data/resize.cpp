#include "data/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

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
    case ResizeMethod::kAntialiased:
      return std::max(1 - std::abs(cell + 0.5F - position - scale / 2) / std::max(scale, 1.0F), 0.0F);
  }
  return 0;
}

// How far before an output's position its inputs start, and how many they are at most.
std::pair<float, int64_t> reach_of(ResizeMethod method, float scale) {
  switch (method) {
    case ResizeMethod::kNearest:
      return {0, 1};
    case ResizeMethod::kBilinear:
      return {0, 2};
    case ResizeMethod::kBicubic:
      return {1, 4};
    case ResizeMethod::kArea:
      return {0, std::ceil(scale) + 1};
    case ResizeMethod::kAntialiased:
      break;
  }
  const float radius = std::max(scale, 1.0F);
  return {radius - (scale + 1) / 2, std::ceil(2 * radius)};
}

// An RGB pixel and one float beyond it, which makes one SIMD register on every CPU.
using PaddedPixel = float __attribute__((vector_size(4 * sizeof(float))));

}  // namespace

void Resizer::Taps::set(ResizeMethod method, int64_t inputs, int64_t outputs, int64_t begin, int64_t end) {
  const float scale = static_cast<float>(inputs) / outputs;
  const auto [before, most] = reach_of(method, scale);
  count = most;
  cells.clear();
  weights.clear();
  for (int64_t output = begin; output < end; ++output) {
    const float position = output * scale;
    const auto first = static_cast<int64_t>(std::floor(position - before));
    for (int64_t cell = first; cell < first + count; ++cell) {
      cells.push_back(std::clamp<int64_t>(cell, 0, inputs - 1));
      const bool left_out = method == ResizeMethod::kAntialiased && cell != cells.back();
      weights.push_back(left_out ? 0 : weight_of(method, cell, position, scale));
    }
    if (method != ResizeMethod::kAntialiased) continue;
    const std::span<float> newest = std::span(weights).last(count);
    const float sum = std::accumulate(newest.begin(), newest.end(), 0.0F);
    for (float& weight : newest) weight /= sum;
  }
}

// Rows are blended first, because that pass runs along memory.
void Resizer::resize(const Pixels& source, bool mirror, ResizeMethod method, Size size, const Rectangle& window,
                     std::span<float> output) {
  rows_.set(method, source.size.height, size.height, window.top, window.top + window.height);
  columns_.set(method, source.size.width, size.width, window.left, window.left + window.width);
  if (mirror) {
    for (int32_t& cell : columns_.cells) cell = source.size.width - 1 - cell;
  }

  const int64_t values = 3 * source.size.width;
  for (int64_t y = 0; y < window.height; ++y) {
    line_.assign(values + 1, 0);
    float* line = line_.data();
    for (int64_t tap = y * rows_.count; tap < (y + 1) * rows_.count; ++tap) {
      const uint8_t* row = source.row(rows_.cells[tap]);
      const float weight = rows_.weights[tap];
#pragma omp simd
      for (int64_t i = 0; i < values; ++i) line[i] += weight * row[i];
    }
    for (int64_t x = 0; x < window.width; ++x) {
      PaddedPixel sum{};
      for (int64_t tap = x * columns_.count; tap < (x + 1) * columns_.count; ++tap) {
        PaddedPixel pixel;
        std::memcpy(&pixel, line + 3 * columns_.cells[tap], sizeof(pixel));
        sum += columns_.weights[tap] * pixel;
      }
      std::memcpy(&output[3 * (y * window.width + x)], &sum, 3 * sizeof(float));
    }
  }
}

}  // namespace cnnbench
