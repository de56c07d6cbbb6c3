#include "data/source.h"

#include "base/error.h"

namespace cnnbench {

int32_t Labels::from_stored(int64_t stored) const {
  if (stored < -offset || stored >= classes - offset) {
    throw UserError(
        "has the label {}, but the model's {} classes are the labels {} to {} (see --num_classes and --label_offset)",
        stored, classes, -offset, classes - 1 - offset);
  }
  return static_cast<int32_t>(stored + offset);
}

}  // namespace cnnbench
