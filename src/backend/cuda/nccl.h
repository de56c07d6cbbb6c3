#pragma once

#include <memory>

#include "backend/collective.h"

namespace cnnbench::cuda {

// Whether the program has loaded it. One GPU needs none, so the module is not linked with it.
bool has_nccl();
// For the current device.
std::unique_ptr<Collective> make_nccl(const Membership& membership);

}  // namespace cnnbench::cuda
