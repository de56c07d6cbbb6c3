#pragma once

// This file provides the Collective that runs all-reduces between GPUs with NCCL.

#include <memory>

#include "backend/collective.h"

namespace cnnbench::cuda {

// True if the program has loaded NCCL. A single GPU does not need it, so the CUDA module is not linked with it.
bool has_nccl();
// Creates the Collective for the current device.
std::unique_ptr<Collective> make_nccl(const Membership& membership);

}  // namespace cnnbench::cuda
