#pragma once

// The back end for NVIDIA GPUs. cuDNN runs the convolutions, and our own kernels run all other ops.

#include "backend/platform.h"

namespace cnnbench::cuda {

// Returns the versions of the driver, the CUDA runtime and cuDNN.
std::map<std::string, std::string> library_versions();

// Makes the GPU the calling thread's current one. Only that thread may use the back end.
std::unique_ptr<Backend> make_backend(const DeviceOptions& options);

}  // namespace cnnbench::cuda
