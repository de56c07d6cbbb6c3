#pragma once

// The few kernels of an Intel GPU that are not one oneDNN primitive. All other ops decompose into primitives.

#include "backend/onednn/device.h"

namespace cnnbench::xpu {

// Returns nothing for an op that oneDNN has a primitive for, or that decomposes.
std::optional<Kernel> kernel_for(const OpSignature& signature);

}  // namespace cnnbench::xpu
