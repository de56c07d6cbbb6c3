#include "data/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cnnbench {
namespace {

// Keys' cubic. TensorFlow takes a = -0.75, and Pillow a = -0.5.
float cubic(float distance, float a) {
  const float x = std::min(std::abs(distance), 2.0F);
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

bool is_pillows(ResizeMethod method) {
  return method == ResizeMethod::kAntialiased || method == ResizeMethod::kAntialiasedBicubic;
}

// Returns the weight of input `cell` in the output that starts at `position` and is `scale` inputs long.
float weight_of(ResizeMethod method, float cell, float position, float scale) {
  switch (method) {
    case ResizeMethod::kNearest:
      return 1;
    case ResizeMethod::kBilinear:
      return 1 - std::abs(cell - position);
    case ResizeMethod::kBicubic:
      return cubic(cell - std::rint(position * 1024) / 1024, -0.75F);  // TensorFlow looks the weights up in 1024 steps.
    case ResizeMethod::kArea:
      return std::max(std::min(cell + 1, position + scale) - std::max(cell, position), 0.0F) / scale;
    case ResizeMethod::kAntialiased:
      return std::max(1 - std::abs(cell + 0.5F - position - scale / 2) / std::max(scale, 1.0F), 0.0F);
    case ResizeMethod::kAntialiasedBicubic:
      return cubic((cell + 0.5F - position - scale / 2) / std::max(scale, 1.0F), -0.5F);
  }
  return 0;
}

// Returns how far before an output's position its inputs start, and their largest number.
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
    case ResizeMethod::kAntialiasedBicubic:
      break;
  }
  const float radius = std::max(scale, 1.0F) * (method == ResizeMethod::kAntialiased ? 1 : 2);
  return {radius - (scale + 1) / 2, std::ceil(2 * radius)};
}

// Sets the taps for the outputs in [begin, end).
void set_taps(Taps& taps, ResizeMethod method, int64_t inputs, int64_t outputs, int64_t begin, int64_t end) {
  auto& [count, cells, weights] = taps;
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
      const bool left_out = is_pillows(method) && cell != cells.back();
      weights.push_back(left_out ? 0 : weight_of(method, cell, position, scale));
    }
    if (!is_pillows(method)) continue;
    const std::span<float> newest = std::span(weights).last(count);
    const float sum = std::accumulate(newest.begin(), newest.end(), 0.0F);
    for (float& weight : newest) weight /= sum;
  }
}

// A cubic overshoots at sharp edges.
void clip_to_byte_range(std::span<float> rgb, const Normalization& normalization) {
  std::array<float, 3> least{}, most{};
  for (size_t c = 0; c < 3; ++c) {
    least[c] = -normalization.mean[c] / normalization.deviation[c];
    most[c] = (255 - normalization.mean[c]) / normalization.deviation[c];
  }
  for (size_t i = 0; i < rgb.size(); i += 3) {
    for (size_t c = 0; c < 3; ++c) rgb[i + c] = std::min(std::max(rgb[i + c], least[c]), most[c]);
  }
}

}  // namespace

void Resizer::resize(const Pixels& source, bool mirror, ResizeMethod method, Size size, const Rectangle& window,
                     std::span<float> output, const Normalization& normalization) {
  set_taps(rows_, method, source.size.height, size.height, window.top, window.top + window.height);
  set_taps(columns_, method, source.size.width, size.width, window.left, window.left + window.width);
  if (mirror) {
    for (int32_t& cell : columns_.cells) cell = source.size.width - 1 - cell;
  }
  line_.resize(3 * source.size.width + 1);
  blend(source, rows_, columns_, normalization, line_.data(), output.data());
  if (method == ResizeMethod::kAntialiasedBicubic)
    clip_to_byte_range(output.first(3 * window.height * window.width), normalization);
}

Pixels shrink(const Pixels& source, int64_t longer_side, std::vector<uint8_t>& buffer) {
  const double scale = 1.0 * longer_side / std::max(source.size.height, source.size.width);
  const auto scaled = [&](int64_t side) { return std::max<int64_t>(std::llround(side * scale), 1); };
  const Size size{scaled(source.size.height), scaled(source.size.width)};
  std::vector<float> values(3 * size.height * size.width);
  Resizer().resize(source, false, ResizeMethod::kAntialiased, size, whole_picture(size), values);
  buffer.resize(values.size());
  round_to_bytes(values, buffer.data());
  return {buffer.data(), size, 3 * size.width};
}

}  // namespace cnnbench
