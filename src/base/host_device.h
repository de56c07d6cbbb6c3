#pragma once

// This macro marks an inline function that GPU kernels call too. A constexpr function needs no mark.

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif
