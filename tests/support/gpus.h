#pragma once

#include <cstdlib>

#include <gtest/gtest.h>

#include "backend/platform.h"

namespace cnnbench {

// The folder of the emulated GPU's module. Empty if the build found no CUDA headers or no cuDNN.
inline constexpr std::string_view kEmulator = EMULATOR;

// Null if there is none.
inline const Platform* emulated_gpu() { return kEmulator.empty() ? nullptr : find_gpus(kEmulator).platform; }
inline const Platform* real_gpu() {
  const Gpus gpus = find_gpus("");
  return gpus.count > 0 ? gpus.platform : nullptr;
}

#define SKIP_WITHOUT_EMULATOR() \
  if (kEmulator.empty()) GTEST_SKIP() << "the build found no CUDA toolkit with cuDNN"

}  // namespace cnnbench
