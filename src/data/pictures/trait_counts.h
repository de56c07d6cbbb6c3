#pragma once

// Counts the pictures whose transparency or orientation is ignored, to tell the user when that matters.

#include "data/pictures/picture.h"

namespace cnnbench {

struct TraitCounts {
  int64_t pictures = 0;
  int64_t transparent = 0;
  int64_t turned = 0;

  void add(Traits traits) {
    ++pictures;
    transparent += traits.is_transparent ? 1 : 0;
    turned += traits.is_turned ? 1 : 0;
  }

  // Returns a sentence for each trait that `appearance` ignores, if at least a tenth of the pictures have it.
  std::vector<std::string> warnings(const Appearance& appearance) const;
};

}  // namespace cnnbench
