#pragma once

// TrivialAugment (Müller and Hutter 2021) changes each picture by one random operation of random strength. The
// operations and their ranges are those of torchvision's TrivialAugmentWide, with bilinear sampling and a black fill.

#include <span>
#include <vector>

#include "base/random.h"

namespace cnnbench {

struct Augmentation {
  enum class Operation {
    kIdentity,
    kShearX,
    kShearY,
    kTranslateX,
    kTranslateY,
    kRotate,
    kBrightness,
    kColour,
    kContrast,
    kSharpness,
    kPosterize,
    kSolarize,
    kAutoContrast,
    kEqualize,
  };

  Operation operation;
  double strength;  // From -1 to 1. Operations that have no direction ignore the sign.

  static Augmentation draw(Random& random);
};

// Changes a square RGB picture whose values run from 0 to 255. `scratch` only saves allocations.
void augment(std::span<float> rgb, int64_t side, const Augmentation& augmentation, std::vector<float>& scratch);

}  // namespace cnnbench
