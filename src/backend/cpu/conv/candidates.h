#pragma once

// This file offers cnnbench's own CPU convolution kernels to the tuner.

#include "backend/kernel.h"

namespace cnnbench::cpu {

// Returns the kernels for a convolution or a dense layer, in any pass and with any fused ops. The direct method comes
// first, and then Winograd's where it applies. The list is empty for other ops.
std::vector<Candidate> convolution_candidates(const OpSignature& signature);

}  // namespace cnnbench::cpu
