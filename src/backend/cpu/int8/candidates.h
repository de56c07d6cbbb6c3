#pragma once

// Offers our int8 convolutions to the tuner.

#include "backend/kernel.h"

namespace cnnbench::cpu {

// The op must be a QuantizedConvolution.
std::vector<Candidate> int8_candidates(const OpSignature& signature);

// Measures the operations a second that all threads together do on bytes from the first cache.
double measure_int8_peak();

}  // namespace cnnbench::cpu
