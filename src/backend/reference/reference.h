#pragma once

#include "backend/kernel.h"

namespace cnnbench::reference {

// Plain loops with double accumulators, for every op and type. They are the definition that other kernels are tested
// against, so they are written to be read, and unlike other kernels they allocate as they like.
Kernel kernel_for(const Region& region);

}  // namespace cnnbench::reference
