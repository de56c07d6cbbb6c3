#pragma once

// The copies between the host and a GPU that do not make the host wait. They go through pinned memory.

#include "backend/backend.h"
#include "backend/cuda/runtime.h"

namespace cnnbench::cuda {

Buffer allocate_on_device(int64_t bytes);

// `main` is the stream of the main lane, and must outlive them.
std::unique_ptr<Mailbox> make_pinned_mailbox(int64_t bytes, cudaStream_t main);
std::unique_ptr<Staging> make_pinned_staging(int device, int64_t bytes, cudaStream_t main);

}  // namespace cnnbench::cuda
