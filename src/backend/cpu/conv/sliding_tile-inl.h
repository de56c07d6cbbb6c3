// These are the register tiles of the depthwise and grouped convolutions. A tile adds up a list of terms:
//
//   sums[column] = the sum over t of source[offsets[t] + column * step] * factors[t]
//
// In a forward pass or an input gradient, the terms are the filter's taps and the columns are neighbouring pixels. In a
// filter gradient they swap: the terms are pixels, the factors are x, and the columns are taps or source channels.

#if defined(CNNBENCH_BACKEND_CPU_CONV_SLIDING_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_SLIDING_TILE_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_SLIDING_TILE_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_SLIDING_TILE_INL_H
#endif

#include "backend/cpu/conv/micro_kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// The rows of `factors` and of the sums are kPanel floats apart.
struct Terms {
  const float* source;
  std::span<const int64_t> offsets;
  const float* factors;
};

// read(address, column, vector) loads from the source. With kAdds, the tile is added to what `result` holds.
template <int kColumns, int kVectors, bool kAdds, class Read>
HWY_INLINE void sum_terms(Terms terms, float* result, Read read) {
  Vec sums[kColumns * kVectors];
#pragma GCC unroll 28
  for (int i = 0; i < kColumns * kVectors; ++i) sums[i] = splat(0);
  for (const int64_t offset : terms.offsets) {
    Vec factors[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) factors[v] = hn::LoadU(kFloats, terms.factors + v * kLanes);
    const float* from = terms.source + offset;
    asm("" : "+r"(from));  // Or GCC adds the offset in every load, which is slower on Intel cores.
    // The loads go in the order of their addresses. Two loads of the same half of different lines would share a bank.
#pragma GCC unroll 28
    for (int i = 0; i < kColumns * kVectors; ++i)
      sums[i] = hn::MulAdd(read(from, i / kVectors, i % kVectors), factors[i % kVectors], sums[i]);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) keep(factors[v], sums[(kColumns - 1) * kVectors + v]);
    terms.factors += kPanel;
  }
#pragma GCC unroll 28
  for (int i = 0; i < kColumns * kVectors; ++i) {
    float* place = result + i * kLanes + i / kVectors * (kPanel - kVectors * kLanes);
    hn::StoreU(kAdds ? sums[i] + hn::LoadU(kFloats, place) : sums[i], kFloats, place);
  }
}

// Each lane has its own source channel, and the tile is one panel wide.
template <int kColumns, int kStride, bool kAdds>
HWY_NOINLINE void depthwise_tile(const Terms& terms, float* result) {
  sum_terms<kColumns, kTileVectors, kAdds>(terms, result, [](const float* from, int column, int v) CNNBENCH_INLINE {
    return hn::LoadU(kFloats, from + column * kStride * kPanel + v * kLanes);
  });
}

// All lanes share one source channel, and the tile is one vector wide.
template <int kColumns, bool kAdds>
HWY_NOINLINE void grouped_tile(const Terms& terms, int64_t step, float* result) {
  sum_terms<kColumns, 1, kAdds>(
      terms, result, [step](const float* from, int column, int) CNNBENCH_INLINE { return splat(from[column * step]); });
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
