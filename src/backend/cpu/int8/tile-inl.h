// This is the register tile of the int8 convolutions. It works as conv/micro_kernel-inl.h does, but each 32-bit word
// holds four bytes or two 16-bit integers.

#if defined(CNNBENCH_BACKEND_CPU_INT8_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_INT8_TILE_INL_H
#undef CNNBENCH_BACKEND_CPU_INT8_TILE_INL_H
#else
#define CNNBENCH_BACKEND_CPU_INT8_TILE_INL_H
#endif

#include "backend/cpu/conv/micro_kernel-inl.h"
#include "backend/cpu/kernels/levels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

inline constexpr bool kHasVnni = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL;
inline constexpr bool kHasByteProducts = kHasVnni || !HWY_ARCH_X86;

// The operands of sums = starts + left * right.
struct IntegerFactors {
  const std::byte* left;
  int64_t row_bytes;
  const int32_t* right;  // `depth` rows of kPanel words. What follows them is prefetched.
  int64_t depth;
  const int32_t* starts;  // One for each column.
  void* sums;             // Its rows are kPanel words apart.
  bool gives_floats;
  // Each tile prefetches a cache line for each of its rows from these, unless the step is 0.
  std::array<const char*, 2> wanted{};
  int64_t wanted_step = 0;
};

HWY_INLINE IntegerVec word_at(const std::byte* place) {
  float word;
  hwy::CopyBytes<sizeof(word)>(place, &word);
  return hn::BitCast(kIntegers, splat(word));
}

template <bool kBytes>
HWY_INLINE IntegerVec add_products(IntegerVec left, IntegerVec right, IntegerVec sum) {
  if constexpr (kBytes) {
    return hn::SumOfMulQuadAccumulate(kIntegers, hn::BitCast(hn::Repartition<uint8_t, Floats>(), left),
                                      hn::BitCast(hn::Repartition<int8_t, Floats>(), right), sum);
  } else if constexpr (kHasVnni) {
    IntegerVec unused = sum;
    return hn::ReorderWidenMulAccumulate(kIntegers, hn::BitCast(kHalves, left), hn::BitCast(kHalves, right), sum,
                                         unused);
  } else {
    return sum + hn::WidenMulPairwiseAdd(kIntegers, hn::BitCast(kHalves, left), hn::BitCast(kHalves, right));
  }
}

// Adds neighbouring products in 16 bits. A narrow filter keeps even the sum of two of these from overflowing.
HWY_INLINE hn::Vec<Halves> narrow_products(IntegerVec left, IntegerVec right) {
  return hn::SatWidenMulPairwiseAdd(kHalves, hn::BitCast(hn::Repartition<uint8_t, Floats>(), left),
                                    hn::BitCast(hn::Repartition<int8_t, Floats>(), right));
}

// Keeps a sum in its register. Otherwise GCC regroups the additions, and runs out of registers.
HWY_INLINE void pin([[maybe_unused]] IntegerVec& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm volatile("" : "+v"(sum.raw));
#endif
}

// Computes the rows from `first` on. The prefetched address advances by `ahead_step` bytes for each word of depth.
template <bool kBytes, int kRows, int kVectors>
HWY_INLINE void integer_tile(const IntegerFactors& factors, int64_t first, const char*& ahead, int64_t ahead_step) {
  constexpr bool kIsNarrow = kBytes && !kHasByteProducts;
  constexpr int kWords = kIsNarrow ? 2 : 1;
  const int64_t row_bytes = factors.row_bytes;
  const std::byte* left = factors.left + first * row_bytes;
  IntegerVec sums[kRows * kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = hn::LoadU(kIntegers, factors.starts + i % kVectors * kLanes);
  if (factors.wanted_step != 0) {
#pragma GCC unroll 12
    for (int i = 0; i < 2 * kRows; ++i)
      __builtin_prefetch(factors.wanted[i % 2] + (first + i / 2) * factors.wanted_step);
  }

  for (const int32_t *right = factors.right, *end = right + factors.depth * kPanel; right < end;) {
    __builtin_prefetch(ahead += kWords * ahead_step, 0, 2);
    IntegerVec columns[kWords][kVectors];
#pragma GCC unroll 8
    for (int i = 0; i < kWords * kVectors; ++i)
      columns[i / kVectors][i % kVectors] = hn::LoadU(kIntegers, right + i / kVectors * kPanel + i % kVectors * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const IntegerVec word = word_at(left + row * row_bytes);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        IntegerVec& sum = sums[row * kVectors + v];
        if constexpr (kIsNarrow) {
          const auto four = narrow_products(word, columns[0][v]) +
                            narrow_products(word_at(left + row * row_bytes + sizeof(int32_t)), columns[1][v]);
          sum += hn::WidenMulPairwiseAdd(kIntegers, four, hn::Set(kHalves, 1));
        } else {
          sum = add_products<kBytes>(word, columns[0][v], sum);
        }
        pin(sum);
      }
    }
    left += kWords * sizeof(int32_t);
    right += kWords * kPanel;
  }

  const auto place = [=](int i) { return (first + i / kVectors) * kPanel + i % kVectors * kLanes; };
  if (void* const result = factors.sums; factors.gives_floats) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      hn::StoreU(hn::ConvertTo(kFloats, sums[i]), kFloats, static_cast<float*>(result) + place(i));
  } else {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) hn::StoreU(sums[i], kIntegers, static_cast<int32_t*>(result) + place(i));
  }
}

template <bool kBytes, int kVectors>
HWY_NOINLINE void multiply_integer_rows(const IntegerFactors& original, int64_t rows) {
  // Two words at a time need more registers for the operands.
  constexpr int kRows = kBytes && !kHasByteProducts ? 4 : kTileRows;
  const IntegerFactors factors = original;  // Stores cannot alias this copy.
  const auto* ahead = reinterpret_cast<const char*>(factors.right + factors.depth * kPanel);
  const int64_t ahead_step = std::min<int64_t>(divide_up(kPanel * sizeof(int32_t), divide_up(rows, kRows)), 32);
  int64_t row = 0;
  for (; row + kRows <= rows; row += kRows) integer_tile<kBytes, kRows, kVectors>(factors, row, ahead, ahead_step);
  for (; row + 2 <= rows; row += 2) integer_tile<kBytes, 2, kVectors>(factors, row, ahead, ahead_step);
  if (row < rows) integer_tile<kBytes, 1, kVectors>(factors, row, ahead, ahead_step);
}

// Computes any number of rows and up to kPanel columns.
template <bool kBytes>
HWY_INLINE void multiply_integers(const IntegerFactors& factors, int64_t rows, int64_t columns) {
  2 * columns > kPanel ? multiply_integer_rows<kBytes, kTileVectors>(factors, rows)
                       : multiply_integer_rows<kBytes, kTileVectors / 2>(factors, rows);
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
