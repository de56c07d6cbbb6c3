#pragma once

#include <cstdlib>

#include <gtest/gtest.h>

#include "backend/gpus.h"

namespace cnnbench {

// The folder of the emulated GPU's module. Empty if the build found no CUDA headers or no cuDNN.
inline constexpr std::string_view kEmulator = EMULATOR;

// Null if there is none.
inline const GpuModule* emulated_gpu() { return kEmulator.empty() ? nullptr : find_gpus(kEmulator).module; }
inline const GpuModule* real_gpu() {
  const Gpus gpus = find_gpus("");
  return gpus.count > 0 ? gpus.module : nullptr;
}

#define SKIP_WITHOUT_EMULATOR() \
  if (kEmulator.empty()) GTEST_SKIP() << "the build found no CUDA toolkit with cuDNN"

}  // namespace cnnbench
