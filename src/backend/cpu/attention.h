#pragma once

// Attention on the CPU. A thread takes one head of one picture at a time, and its scores never leave the cache.

#include "backend/kernel.h"

namespace cnnbench::cpu {

// Returns nothing for other ops than Attention and AttentionGrad.
std::optional<Kernel> attention_kernel(const OpSignature& signature);

}  // namespace cnnbench::cpu
