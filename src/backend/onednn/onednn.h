#pragma once

// Kernels from the oneDNN library, which the CPU and Intel GPUs share.

#include "backend/onednn/device.h"

namespace cnnbench::onednn {

// Returns the ways that oneDNN can run an op, with its own first choice first. It has none for many ops.
std::vector<Candidate> candidates(const OpSignature& signature);

// The same for a QuantizedConvolution on the CPU. It offers no kernel whose sums could saturate.
std::vector<Candidate> int8_candidates(const OpSignature& signature);

// These are also false where ONEDNN_MAX_CPU_ISA rules the instructions out.
bool cpu_computes_in(DType dtype);
bool uses_avx512();
bool uses_amx();
bool uses_vnni();

std::string version();
// The instruction sets that oneDNN uses here, as its own number for them.
std::string instruction_sets();

}  // namespace cnnbench::onednn
