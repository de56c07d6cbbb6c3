#include "data/colour.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace cnnbench {
namespace {

void change_contrast(std::span<float> rgb, float factor) {
  std::array<double, 3> sums{};
  for (size_t i = 0; i < rgb.size(); i += 3) {
    for (size_t c = 0; c < 3; ++c) sums[c] += rgb[i + c];
  }
  std::array<float, 3> means{};
  for (size_t c = 0; c < 3; ++c) means[c] = 3 * sums[c] / rgb.size();
  for (size_t i = 0; i < rgb.size(); i += 3) {
    for (size_t c = 0; c < 3; ++c) rgb[i + c] = means[c] + factor * (rgb[i + c] - means[c]);
  }
}

// Keeps Y, and scales and rotates the I, Q plane.
void change_chroma_in_yiq(std::span<float> rgb, const Jitter& jitter) {
  const float cosine = jitter.saturation * std::cos(jitter.hue * std::numbers::pi_v<float>);
  const float sine = jitter.saturation * std::sin(jitter.hue * std::numbers::pi_v<float>);
  for (size_t p = 0; p < rgb.size(); p += 3) {
    float &r = rgb[p], &g = rgb[p + 1], &b = rgb[p + 2];
    const float y = 0.299F * r + 0.587F * g + 0.114F * b;
    const float old_i = 0.596F * r - 0.274F * g - 0.322F * b;
    const float old_q = 0.211F * r - 0.523F * g + 0.312F * b;
    const float i = cosine * old_i - sine * old_q;
    const float q = sine * old_i + cosine * old_q;
    r = y + 0.95617069F * i + 0.62143257F * q;
    g = y - 0.27268860F * i - 0.64681324F * q;
    b = y - 1.10374408F * i + 1.70062309F * q;
  }
}

void change_chroma_in_hsv(std::span<float> rgb, const Jitter& jitter) {
  for (size_t p = 0; p < rgb.size(); p += 3) {
    const float r = rgb[p], g = rgb[p + 1], b = rgb[p + 2];
    const float value = std::max({r, g, b});
    const float range = value - std::min({r, g, b});
    if (range <= 0) continue;  // Grey has no hue.
    const float sixths = r == value ? (g - b) / range : g == value ? 2 + (b - r) / range : 4 + (r - g) / range;
    const float new_range = value > 0 ? std::min(range * jitter.saturation, value) : 0;
    for (size_t c = 0; c < 3; ++c) {
      // Red, green and blue are at full strength within a sixth of a turn of hues 0, 2 and 4, and fade over the next
      // sixth.
      const float away = std::abs(std::remainder(sixths + 6 * jitter.hue - 2 * c, 6.0F));
      rgb[p + c] = value - new_range * std::clamp(away - 1, 0.0F, 1.0F);
    }
  }
}

}  // namespace

Jitter Jitter::draw(Random& random, bool contrast_first) {
  const auto between = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)); };
  return {between(-32, 32), between(0.5, 1.5), between(0.5, 1.5), between(-0.2, 0.2), contrast_first};
}

void jitter_colours(std::span<float> rgb, const Jitter& jitter, Chroma chroma) {
  for (float& value : rgb) value += jitter.brightness;
  if (jitter.contrast_first) change_contrast(rgb, jitter.contrast);
  chroma == Chroma::kYiq ? change_chroma_in_yiq(rgb, jitter) : change_chroma_in_hsv(rgb, jitter);
  if (!jitter.contrast_first) change_contrast(rgb, jitter.contrast);
  for (float& value : rgb) value = std::clamp(value, 0.0F, 255.0F);
}

}  // namespace cnnbench
