#pragma once

// The levels of a quantized tensor, as a kernel gets them.

#include "backend/kernel.h"

namespace cnnbench::cpu {

struct LevelVectors {
  LevelVectors() = default;
  LevelVectors(Levels levels, const OpSignature& signature, const Operands& io)
      : scales(io.get<float>(levels.scales)),
        zeros(io.get<uint8_t>(levels.zeros)),
        is_per_channel(signature[levels.scales].elements() > 1) {}

  const float* scales = nullptr;  // It is null for a tensor that holds plain floats.
  const uint8_t* zeros = nullptr;
  bool is_per_channel = false;
};

}  // namespace cnnbench::cpu
