#pragma once

// Measures a device's peak rates. Each function returns nullopt if there is not enough free memory.

#include "backend/backend.h"

namespace cnnbench {

// Returns operations per second, measured from registers if the back end can, and else in its fastest large matrix
// product.
std::optional<double> measure_peak_flops(Backend& backend, DType dtype);

// Returns the bytes read and written per second, when adding two arrays that are too large for any cache.
std::optional<double> measure_bandwidth(Backend& backend);
inline constexpr int64_t kBytesForBandwidth = int64_t{3} * 256 << 20;  // The memory that it needs.
// Measures the same in existing memory, and overwrites that. Returns nullopt if the memory would fit in a cache.
std::optional<double> measure_bandwidth_in(Backend& backend, const Buffer& memory, int64_t bytes);

}  // namespace cnnbench
