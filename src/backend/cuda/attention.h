#pragma once

// This file runs attention as cuBLASLt's matrix products, with our own softmax between them. Without that library there
// are no candidates, and the ops decompose.

#include "backend/cuda/engines.h"

namespace cnnbench::cuda {

std::vector<Candidate> candidates_for(const Attention& op, const OpSignature& signature, const Library& library);
std::vector<Candidate> candidates_for(const AttentionGrad& op, const OpSignature& signature, const Library& library);

}  // namespace cnnbench::cuda
