#pragma once

#include <string>
#include <vector>

#include "backend/kernel.h"

namespace cnnbench::onednn {

// The ways that oneDNN can run a region, its own first choice first. None for ops that it has no primitive for.
std::vector<Candidate> candidates(const Region& region);

bool has_arithmetic_for(DType dtype);
// False also where ONEDNN_MAX_CPU_ISA rules them out.
bool uses_avx512();
bool uses_amx();
std::string version();
// The instruction sets that oneDNN uses here, as its own number for them.
std::string instruction_sets();

}  // namespace cnnbench::onednn
