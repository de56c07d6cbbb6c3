#include "base/random.h"

#include <cmath>

#include "base/parallel.h"

namespace cnnbench {

uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

float Random::truncated_normal() {
  while (true) {  // Rejection sampling: the two halves of one draw give a point, which must lie under the bell curve.
    const uint64_t draw = bits();
    const float x = static_cast<int32_t>(draw) * 0x1p-30F;
    const float height = static_cast<uint32_t>(draw >> 32) * 0x1p-32F;
    if (height < std::exp(-0.5F * x * x)) return x;
  }
}

void fill_truncated_normal(std::span<float> values, Random random, float mean, float deviation, int64_t first) {
  parallel_for(values.size(), [&](Part part) {
    for (int64_t i = part.begin; i < part.end; ++i)
      values[i] = mean + deviation * (random / (first + i)).truncated_normal();
  });
}

}  // namespace cnnbench
