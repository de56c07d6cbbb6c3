#pragma once

// Our own threaded SIMD kernels, for the ops whose speed is set by memory traffic. Each is compiled for several
// instruction sets, and the best that the CPU has is picked at run time. They compute in fp32 whatever the stored type.

#include "backend/kernel.h"

namespace cnnbench::cpu {

inline constexpr const char* kKernelName = "Highway";

inline Kernel simd_kernel(const OpSignature& signature, void (*run)(const OpSignature&, const Operands&),
                          int64_t scratch_bytes = 0) {
  return host_kernel(kKernelName, signature, run, scratch_bytes);
}

// Returns nothing for an op that has no such kernel.
std::optional<Kernel> kernel_for(const OpSignature& signature);

}  // namespace cnnbench::cpu
