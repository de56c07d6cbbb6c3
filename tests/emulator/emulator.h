#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>

#include <cuda_runtime_api.h>

// A GPU made of the host. The back end's own code and kernels are built against it, unchanged, as a module of their
// own. The real cuDNN plans the convolutions from a profile; only running them is emulated.
//
// EMULATED_GPU        A profile of tests/fixtures/gpus (H100 by default), V100, "none" or "old driver". A list gives
//                     one for each GPU.
// EMULATED_GPUS       How many there are.
// EMULATED_GPU_BYTES  The memory of all together.
// EMULATED_FAULT      With "wrong", strided convolutions are. With "crash", depthwise ones kill the process.
//                     With "link", NCCL reports a broken one. With "no_large_buffer", an allocation of 256 MiB is
//                     refused though there seemed to be room, and with "killed_by_large_buffer" it kills the process.
//                     With "no_cublaslt", that library is missing. With "runs_nothing", work is only counted.
namespace cnnbench::emulator {

inline std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

inline float rounded_to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1FFFU);
}

// The work is put off for as long as the rules of streams allow. `backwards` is true in the replay of a graph.
void enqueue(cudaStream_t stream, std::function<void(bool backwards)> work);

bool is_device_memory(const void* start, size_t bytes);

// Of the calling thread's GPU.
std::string gpu_name();
// A real all-reduce spins on the GPU until its peers come. Loading a kernel meanwhile waits for it, and may hang.
bool is_all_reduce_under_way();

}  // namespace cnnbench::emulator

// For the emulated NCCL, which is a library of its own.
extern "C" [[gnu::visibility("default")]] void enqueue_all_reduce(cudaStream_t stream, std::function<void(bool)> work);
