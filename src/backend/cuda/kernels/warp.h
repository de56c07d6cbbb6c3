#pragma once

// This file defines how kernels for the tensor cores are written and launched. The 32 lanes of a warp multiply 16x16
// squares together, and each lane holds eight elements of a square. On the host, one call does the work of all lanes,
// with the same elements in the same lanes. Only the launch and three instructions are written twice.
//
// A kernel is a struct with these members:
//
//   stage(thread, shared)          Fills the block's shared memory. All threads finish that first.
//   compute(block, warp, shared)   Runs on a whole warp.

#include <vector>

#include "backend/cuda/kernels/elements.h"

namespace cnnbench::cuda {

inline constexpr int kWarpsInBlock = 4, kSide = 16;

// A value for each lane. A thread of the GPU has only its own.
template <class T>
struct Lanes {
#ifdef __CUDACC__
  DEVICE T& operator[](int /*lane*/) { return own; }
  DEVICE const T& operator[](int /*lane*/) const { return own; }

  T own;
#else
  T& operator[](int lane) { return all[lane]; }
  const T& operator[](int lane) const { return all[lane]; }

  T all[kWarpSize];
#endif
};

template <class Work>
DEVICE void for_each_lane(Work work) {
#ifdef __CUDACC__
  work(static_cast<int>(threadIdx.x % kWarpSize));
#else
  for (int lane = 0; lane < kWarpSize; ++lane) work(lane);
#endif
}

// The places of a lane's eight elements, as the PTX manual gives them for mma.m16n8k16. Four lanes share two rows.
inline constexpr int kElements = 8;
DEVICE int half_of(int element) { return element / 2 % 2; }
DEVICE int row_of(int lane, int element) { return lane / 4 + 8 * half_of(element); }
DEVICE int column_of(int lane, int element) { return lane % 4 * 2 + element % 2 + 8 * (element / 4); }

// These are squares of sums in fp32, and of factors in 16 bits.
using Sums = Lanes<float[kElements]>;
template <class T>
using Factors = Lanes<Pack<T, 2>[kElements / 2]>;

#ifdef __CUDACC__

template <class K>
__global__ void __launch_bounds__(kWarpsInBlock* kWarpSize, 2) run_warps(const __grid_constant__ K kernel) {
  extern __shared__ uint4 shared_by_warps[];
  kernel.stage(Thread{blockIdx.x, static_cast<int>(threadIdx.x)}, shared_by_warps);
  __syncthreads();
  kernel.compute(blockIdx.x, threadIdx.x / kWarpSize, shared_by_warps);
}

template <class K>
void launch_warps(Stream& stream, int64_t blocks, int shared_bytes, int most_shared_bytes, const K& kernel) {
  check(cudaFuncSetAttribute(run_warps<K>, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes),
        "cudaFuncSetAttribute");
  run_warps<<<blocks, kWarpsInBlock * kWarpSize, shared_bytes, CudaStream::of(stream).handle()>>>(kernel);
  check(cudaGetLastError(), "a kernel's launch");
}

template <class T>
DEVICE uint32_t bits_of(const Pack<T, 2>& pair) {
  uint32_t bits = 0;
  memcpy(&bits, &pair, sizeof(bits));
  return bits;
}

// Adds a * b to the left (0) or right (1) half of `sums`. The 16x8 matrix b is given transposed, as two 8x8 quarters.
template <class T>
DEVICE void multiply_half(const Factors<T>& a, const Factors<T>& b, int top, int bottom, int half, Sums& sums) {
  float* c = &sums.own[4 * half];
  const uint32_t a0 = bits_of(a.own[0]), a1 = bits_of(a.own[1]), a2 = bits_of(a.own[2]), a3 = bits_of(a.own[3]);
  const uint32_t b0 = bits_of(b.own[top]), b1 = bits_of(b.own[bottom]);
#define CNNBENCH_MMA(instructions)                     \
  asm(instructions                                     \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) \
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, __half>) {
    CNNBENCH_MMA(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};");
  } else {
    CNNBENCH_MMA(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};");
  }
#else  // Turing multiplies half as deep, and has no bf16.
  if constexpr (!std::is_same_v<T, __half>) __trap();
  CNNBENCH_MMA(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};");
#endif
#undef CNNBENCH_MMA
}

// Loads four 8x8 quarters from shared memory, and may transpose each. Row r of quarter q is at address(8 * q + r).
template <bool kTransposes, class T, class Address>
DEVICE void load_quarters(Address address, Factors<T>& quarters) {
  const auto row = static_cast<uint32_t>(__cvta_generic_to_shared(address(threadIdx.x % kWarpSize)));
  uint32_t r[4];
  if constexpr (kTransposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(row)
                 : "memory");
  }
  memcpy(quarters.own, r, sizeof(r));
}

// Gives lane i the value of lane i ^ distance.
DEVICE Lanes<float> swap_lanes(const Lanes<float>& values, int distance) {
  return {__shfl_xor_sync(~0U, values.own, distance)};
}

#else

template <class K>
void launch_warps(Stream& stream, int64_t blocks, int shared_bytes, int most_shared_bytes, const K& kernel) {
  if (shared_bytes > most_shared_bytes) throw std::logic_error("a block needs more shared memory than the GPU has");
  queue_blocks(CudaStream::of(stream).handle(), blocks, [=](int64_t block, bool /*backwards*/) {
    std::vector<uint4> shared(shared_bytes / sizeof(uint4), {~0U, ~0U, ~0U, ~0U});
    for (int thread = 0; thread < kWarpsInBlock * kWarpSize; ++thread) kernel.stage({block, thread}, shared.data());
    for (int warp = 0; warp < kWarpsInBlock; ++warp) kernel.compute(block, warp, shared.data());
  });
}

template <class T>
void multiply_half(const Factors<T>& a, const Factors<T>& b, int top, int bottom, int half, Sums& sums) {
  float left[kSide][kSide], right[kSide][kSide / 2];
  for_each_lane([&](int lane) {
    for (int e = 0; e < kElements; ++e) left[row_of(lane, e)][column_of(lane, e)] = a[lane][e / 2][e % 2];
    for (int k = 0; k < 4; ++k)
      right[lane % 4 * 2 + k % 2 + k / 2 * 8][lane / 4] = b[lane][k < 2 ? top : bottom][k % 2];
  });
  for_each_lane([&](int lane) {
    for (int e = 0; e < kElements / 2; ++e) {
      for (int k = 0; k < kSide; ++k)
        sums[lane][4 * half + e] += left[row_of(lane, e)][k] * right[k][column_of(lane, e)];
    }
  });
}

template <bool kTransposes, class T, class Address>
void load_quarters(Address address, Factors<T>& quarters) {
  for_each_lane([&](int lane) {
    for (int e = 0; e < kElements; ++e) {
      const int across = lane / 4, along = lane % 4 * 2 + e % 2;
      const auto* row = address(e / 2 * 8 + (kTransposes ? along : across));
      quarters[lane][e / 2].values[e % 2] = row->values[kTransposes ? across : along];
    }
  });
}

inline Lanes<float> swap_lanes(const Lanes<float>& values, int distance) {
  Lanes<float> swapped;
  for_each_lane([&](int lane) { swapped[lane] = values[lane ^ distance]; });
  return swapped;
}

#endif

}  // namespace cnnbench::cuda
