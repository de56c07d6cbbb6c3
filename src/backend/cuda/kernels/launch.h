#pragma once

// This file defines how GPU kernels are written and launched. Each kernel has one source, which nvcc compiles for the
// GPU and the tests compile for the host.

#include <cstring>

#include "backend/cuda/runtime.h"
#include "base/stopwatch.h"

// A kernel is a struct with these members:
//
//   kPhases                             All threads of a block finish one phase before any starts the next.
//   Shared                              The block's shared memory. Local variables do not outlive a phase.
//   operator()(phase, thread, shared)   Runs one phase on one thread.
//
// So kernels use no atomics, shuffles or barriers of their own. See warp.h for those that use the tensor cores.
#ifdef __CUDACC__
#define DEVICE __device__ __forceinline__
#define ON_DEVICE __device__  // Use this on lambdas.
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_4 _Pragma("unroll 4")
#else
#define DEVICE inline
#define ON_DEVICE
#define UNROLL
#define UNROLL_BY_4
#endif

namespace cnnbench::cuda {

inline constexpr int kThreads = 256;  // The number of threads in a block.
inline constexpr int kWarpSize = 32;

struct Thread {
  int64_t block;
  int index;
};

#ifdef __CUDACC__

template <class K>
__global__ void __launch_bounds__(kThreads, 2) run_phases(const __grid_constant__ K kernel) {
  __shared__ typename K::Shared shared;
  UNROLL for (int phase = 0; phase < K::kPhases; ++phase) {
    if (phase > 0) __syncthreads();
    kernel(phase, Thread{blockIdx.x, static_cast<int>(threadIdx.x)}, shared);
  }
}

template <class K>
void launch(Stream& stream, int64_t blocks, const K& kernel) {
  if (blocks == 0) return;
  run_phases<<<blocks, kThreads, 0, CudaStream::of(stream).handle()>>>(kernel);
  check(cudaGetLastError(), "a kernel's launch");
}

DEVICE double seconds_on_device() {
  uint64_t nanoseconds = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds * 1e-9;
}

#else

inline double seconds_on_device() { return seconds_now(); }

// The code that runs kernels on the host defines this. Running the threads in both orders exposes a missing barrier.
void queue_blocks(cudaStream_t stream, int64_t blocks, std::function<void(int64_t block, bool backwards)> run_block);

template <class K>
void launch(Stream& stream, int64_t blocks, const K& kernel) {
  queue_blocks(CudaStream::of(stream).handle(), blocks, [kernel](int64_t block, bool backwards) {
    typename K::Shared shared;
    std::memset(&shared, 0xFF, sizeof(shared));
    for (int phase = 0; phase < K::kPhases; ++phase) {
      for (int turn = 0; turn < kThreads; ++turn)
        kernel(phase, {block, backwards ? kThreads - 1 - turn : turn}, shared);
    }
  });
}

#endif

template <class Body>
struct ForEach {
  static constexpr int kPhases = 1;
  struct Shared {};

  DEVICE void operator()(int /*phase*/, Thread thread, Shared& /*shared*/) const {
    const int64_t i = thread.block * kThreads + thread.index;
    if (i < count) body(i);
  }

  int64_t count;
  Body body;
};

// Calls body(i) for each i in [0, count), with a thread for each.
template <class Body>
void for_each(Stream& stream, int64_t count, const Body& body) {
  launch(stream, divide_up(count, kThreads), ForEach<Body>{count, body});
}

// Adds up partial sums in the layout [part][sum][channel], and calls use(channel, totals) with the kSums totals.
template <int kSums, class Use>
struct AddUp {
  static constexpr int kPhases = 2;
  struct Shared {
    double sums[kSums][kThreads];
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const int64_t channel = thread.block * lanes + thread.index % lanes;
    if (channel >= channels) return;
    double totals[kSums] = {};
    if (phase == 0) {
      UNROLL_BY_4 for (int64_t part = thread.index / lanes; part < parts; part += kThreads / lanes) {
        UNROLL for (int s = 0; s < kSums; ++s) totals[s] += partials[(part * kSums + s) * channels + channel];
      }
      UNROLL for (int s = 0; s < kSums; ++s) shared.sums[s][thread.index] = totals[s];
    } else if (thread.index < lanes) {
      UNROLL_BY_4 for (int other = thread.index; other < kThreads; other += lanes) {
        UNROLL for (int s = 0; s < kSums; ++s) totals[s] += shared.sums[s][other];
      }
      use(channel, totals);
    }
  }

  const float* partials;
  int64_t parts;
  int64_t channels;
  int lanes;  // The number of channels in a block.
  Use use;
};

template <int kSums, class Use>
void add_up(Stream& stream, const void* partials, int64_t parts, int64_t channels, const Use& use) {
  // Eight channels fill one 32-byte memory sector. If there are few parts, one thread adds all those of its channel.
  const int lanes = channels == 1 ? 1 : parts <= 16 ? kThreads : 8;
  launch(stream, divide_up(channels, lanes),
         AddUp<kSums, Use>{static_cast<const float*>(partials), parts, channels, lanes, use});
}

// Sums the values that the threads of the block wrote in an earlier phase, one for each thread.
DEVICE float block_sum(const float* values) {
  float sum = 0;
  UNROLL_BY_4 for (int i = 0; i < kThreads; ++i) sum += values[i];
  return sum;
}

}  // namespace cnnbench::cuda
