#pragma once

// Changes the colours of a picture for data augmentation.

#include <span>

#include "base/random.h"

namespace cnnbench {

// The colour space in which saturation and hue are changed.
enum class Chroma { kYiq, kHsv };

struct Jitter {
  float brightness = 0;  // Added to every channel, out of 255.
  float contrast = 1;    // Scales each channel's distance from its mean.
  float saturation = 1;
  float hue = 0;  // In full turns under HSV, and in half turns under YIQ, as in TensorFlow.
  bool contrast_first = false;

  static Jitter draw(Random& random, bool contrast_first);
};

// Changes brightness, then chroma and contrast in either order, and clips to 0..255 once at the end.
void jitter_colours(std::span<float> rgb, const Jitter& jitter, Chroma chroma);

}  // namespace cnnbench
