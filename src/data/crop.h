#pragma once

// Chooses the random crops for training.

#include <span>

#include "base/random.h"
#include "data/base/source.h"
#include "data/pictures/picture.h"

namespace cnnbench {

// Returns the training crop of tf_cnn_benchmarks: 5% to 100% of the picture, 0.75 to 1.33 times as wide as high, and
// covering at least a tenth of one of `boxes`. If `boxes` is empty, the whole picture counts as the box.
Rectangle distorted_crop(Size picture, std::span<const Box> boxes, Random& random);

// The shares of a picture's area that a crop may have.
struct AreaRange {
  double least = 0.08;
  double most = 1;
};

// torchvision's RandomResizedCrop, which is 3/4 to 4/3 times as wide as high.
Rectangle torchvision_crop(Size picture, Random& random, AreaRange range = {});

}  // namespace cnnbench
