#pragma once

#include "backend/kernel.h"

namespace cnnbench::cpu {

// Our own kernels for a convolution or a dense layer, in any pass and with any fused work: the direct method, and then
// Winograd's where it applies. None for other ops, or for a convolution in groups.
std::vector<Candidate> convolution_candidates(const Region& region);

}  // namespace cnnbench::cpu
