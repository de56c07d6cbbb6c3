#pragma once

#include "backend/backend.h"

// What a device can do at best, as measured now. Each gives nothing if there is no memory left to measure in.
namespace cnnbench {

// Operations a second: from registers where the back end can, else in its fastest large matrix product.
std::optional<double> measure_peak_flops(Backend& backend, DType dtype);

// Bytes a second, read and written, in a sum of two arrays that no cache holds.
std::optional<double> measure_bandwidth(Backend& backend);
inline constexpr int64_t kBytesForBandwidth = int64_t{3} * 256 << 20;  // The memory that it takes.
// The same in memory that is at hand, whose contents are lost. Nothing if it is so small that a cache would hold it.
std::optional<double> measure_bandwidth_in(Backend& backend, const Buffer& memory, int64_t bytes);

}  // namespace cnnbench
