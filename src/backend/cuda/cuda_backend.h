#pragma once

#include "backend/gpus.h"

namespace cnnbench::cuda {

// Of the driver, the CUDA runtime and cuDNN.
std::map<std::string, std::string> library_versions();

// Makes the GPU the calling thread's current one. Only that thread may use the back end.
std::unique_ptr<Backend> make_backend(const GpuOptions& options);

}  // namespace cnnbench::cuda
