#pragma once

// The reference kernels are plain loops with double accumulators, for every op and type. All other kernels are tested
// against them. So they are written to be read, share no formula with the others, and allocate as they like.

#include "backend/kernel.h"

namespace cnnbench::reference {

Kernel kernel_for(const OpSignature& signature);

}  // namespace cnnbench::reference
