#pragma once

// Marks an inline function that GPU kernels call too. A constexpr one needs no mark.
#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif
