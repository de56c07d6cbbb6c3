// This is the GEMM micro-kernel that all of our CPU convolutions use. It keeps a tile of sums in registers.
//
// For each word k of the depth, it loads one row of the right operand. It then broadcasts one word from each row of the
// left operand, and adds their outer product to the tile. With AVX-512, the tile is 6 rows by 4 vectors (64 columns):
//
//                   right[k]:   b0    b1    b2    b3      4 registers of 16 lanes
//   broadcast left[0][k]  ->   s00   s01   s02   s03
//   broadcast left[1][k]  ->   s10   s11   s12   s13      24 registers: sij += left[i][k] * bj
//   ...                        ...
//   broadcast left[5][k]  ->   s50   s51   s52   s53      1 register for the broadcast
//
// That is 24 multiply-adds for 10 loads, in 29 of the 32 registers. With 16 registers, the tile is 6 by 2 and uses 15.
//
// NEON can multiply by one lane of a register, and its broadcasts are slow. So it loads four words of each row at once,
// and needs 22 loads for 96 multiply-adds. Those words take 6 registers, which leaves two for the right operand.

#if defined(CNNBENCH_BACKEND_CPU_CONV_MICRO_KERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_MICRO_KERNEL_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_MICRO_KERNEL_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_MICRO_KERNEL_INL_H
#endif

#include <array>
#include <utility>

#include "backend/cpu/conv/prefetcher.h"
#include "backend/cpu/conv/tiling.h"
#include "backend/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// The sums, one row of the right operand and one word of the left operand just fit in the registers.
inline constexpr int kTileVectors = HWY_REGISTERS / 8;
inline constexpr int64_t kPanel = kTileVectors * kLanes;
// The depth loop is unrolled by this many words, because a core that two threads share has no spare issue slots.
inline constexpr int kTurnWords = 4;
// The number of cache lines to prefetch in each unrolled iteration. Memory can deliver them at about this rate.
inline constexpr int kBurst = kPanel == 64 ? 4 : 2;
inline constexpr bool kMultipliesByLane = HWY_TARGET_IS_NEON;
inline constexpr bool kHasPairs = HWY_NATIVE_DOT_BF16;

using Pairs = hn::Repartition<hwy::bfloat16_t, Floats>;

// The operands of sums = left * right. Each word of `left` and `right` holds one float or two bf16 terms.
struct Factors {
  const float* left;
  int64_t row_step;
  const float* right;  // `depth` rows, each as many vectors wide as the tile.
  int64_t depth;
  float* sums;  // Its rows are kPanel floats apart.
  bool adds;    // If true, the product is added to `sums`. Otherwise it replaces them.
  // Contiguous memory to prefetch. The address advances by `ahead_step` bytes for each word of depth.
  const char* ahead;
  int64_t ahead_step;
};

template <bool kPairs>
HWY_INLINE Vec multiply_add(Vec left, Vec right, Vec sum) {
  if constexpr (kPairs && kHasPairs) {
    Vec unused = splat(0);
    return hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(Pairs(), left), hn::BitCast(Pairs(), right), sum, unused);
  } else {
    return hn::MulAdd(left, right, sum);
  }
}

// Keeps an operand in its register until its last sum is computed. Otherwise GCC puts that sum in the operand's
// register, and then spends instructions on moving the sums back.
HWY_INLINE void keep([[maybe_unused]] Vec factor, [[maybe_unused]] Vec sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm volatile("" : : "v"(factor.raw), "v"(sum.raw));
#endif
}

// Adds `right` times one lane of `words`. This is assembly because GCC would broadcast the lane into a register of its
// own, and then run out of registers.
template <bool kPairs, int kLane = 0>
HWY_INLINE void multiply_add_lane([[maybe_unused]] Vec words, [[maybe_unused]] int lane, [[maybe_unused]] Vec right,
                                  [[maybe_unused]] Vec& sum) {
#if HWY_TARGET_IS_NEON
  if constexpr (kLane + 1 < kLanes) {
    if (lane > kLane) return multiply_add_lane<kPairs, kLane + 1>(words, lane, right, sum);
  }
  if constexpr (kPairs) {
    asm volatile("bfdot %0.4s, %1.8h, %2.2h[%3]" : "+w"(sum.raw) : "w"(right.raw), "w"(words.raw), "i"(kLane));
  } else {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(right.raw), "w"(words.raw), "i"(kLane));
  }
#endif
}

// Computes one tile, and prefetches the `wanted` cache lines meanwhile. If kDepthStep is 1, the left operand's rows are
// `row_step` apart. Otherwise it is transposed: its rows are 1 apart, and its words of depth kDepthStep apart.
template <int kDepthStep, bool kPairs, int kRows, int kVectors>
HWY_INLINE void compute_tile(const Factors& factors, std::span<const char* const> wanted) {
  const char* const* line = wanted.data();
  const char* const* const last_line = line + wanted.size();
  const int64_t row_step = kDepthStep == 1 ? factors.row_step : 1;
  const int64_t ahead_step = factors.ahead_step * kTurnWords / kBurst;
  const float *left = factors.left, *right = factors.right;
  const char* ahead = factors.ahead;
  float* const result = factors.sums;
  Vec sums[kRows * kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = splat(0);

  const auto add_word = [&]() CNNBENCH_INLINE {
    Vec columns[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) columns[v] = hn::LoadU(kFloats, right + v * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Vec word = splat(left[row * row_step]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[row * kVectors + v] = multiply_add<kPairs>(word, columns[v], sums[row * kVectors + v]);
      keep(word, sums[row * kVectors + kVectors - 1]);
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) keep(columns[v], sums[(kRows - 1) * kVectors + v]);
    left += kDepthStep;
    right += kVectors * kLanes;
    HWY_FENCE;  // Without this, the compiler loads the next word early and runs out of registers.
  };
  // Each of `words` has one row's words for the whole turn, or else four rows' words for one step of the depth.
  Vec words[kRows];
  const auto add_word_by_lane = [&](int word) CNNBENCH_INLINE {
    constexpr int kLoads = kDepthStep == 1 ? kRows : (kRows + 3) / 4;
#pragma GCC unroll 6
    for (int i = 0; i < kLoads; ++i) {
      if (kDepthStep > 1 || word == 0) words[i] = hn::LoadU(kFloats, left + i * (kDepthStep == 1 ? row_step : 4));
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Vec column = hn::LoadU(kFloats, right + v * kLanes);
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
        multiply_add_lane<kPairs>(words[kDepthStep == 1 ? row : row / 4], kDepthStep == 1 ? word : row % 4, column,
                                  sums[row * kVectors + v]);
      }
      HWY_FENCE;
    }
    left += kDepthStep;
    right += kVectors * kLanes;
  };
  int64_t depth = factors.depth;
  for (; depth >= kTurnWords; depth -= kTurnWords) {
    if (line != last_line) {
#pragma GCC unroll 4
      for (int i = 0; i < kBurst; ++i) __builtin_prefetch(*line++, 0, 2);
    }
#pragma GCC unroll 4
    for (int word = 0; word < kTurnWords; ++word) {
      if (word < kBurst) __builtin_prefetch(ahead + word * ahead_step, 0, 2);
      kMultipliesByLane ? add_word_by_lane(word) : add_word();
    }
    ahead += kBurst * ahead_step;
  }
  for (; depth > 0; --depth) add_word();

  // The sums of earlier chunks are added last, which keeps the rounding error of a long sum small.
  const auto place = [result](int i) { return result + i / kVectors * kPanel + i % kVectors * kLanes; };
  if (factors.adds) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) hn::StoreU(sums[i] + hn::LoadU(kFloats, place(i)), kFloats, place(i));
  } else {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) hn::StoreU(sums[i], kFloats, place(i));
  }
}

// Computes a column of tiles, and moves `factors` past them. With a short depth, a call for each tile would be slow.
template <int kDepthStep, bool kPairs, int kRows, int kVectors>
void micro_kernel(Factors& factors, int64_t tiles, Prefetcher* prefetcher) {
  Factors local = factors;  // Stores cannot alias this copy.
  for (; tiles > 0; --tiles) {
    compute_tile<kDepthStep, kPairs, kRows, kVectors>(
        local, prefetcher ? prefetcher->take(local.depth / kTurnWords * kBurst) : std::span<const char* const>());
    local.left += kRows * local.row_step;
    local.sums += kRows * kPanel;
    local.ahead += local.depth * local.ahead_step;
  }
  factors.left = local.left, factors.sums = local.sums, factors.ahead = local.ahead;
}

template <int kDepthStep, bool kPairs, int... kIndex>
constexpr auto list_micro_kernels(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&micro_kernel<kDepthStep, kPairs, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}

// Cuts the rows into tiles of nearly equal height, and calls compute(height, number of tiles) for each height.
template <class Compute>
HWY_INLINE void for_each_height(int64_t rows, Compute compute) {
  const int64_t tiles = divide_up(rows, kTileRows);
  int64_t height = kTileRows;
  while (height > 1 && (height - 1) * tiles >= rows) --height;
  const int64_t lower = height * tiles - rows;
  compute(height, tiles - lower);
  if (lower > 0) compute(height - 1, lower);
}

// Computes any number of rows, and up to kPanel columns.
template <int kDepthStep>
HWY_INLINE void multiply(bool pairs, int64_t rows, int64_t columns, Factors factors, Prefetcher& prefetcher) {
  constexpr auto kShapes = std::make_integer_sequence<int, kTileRows * kTileVectors>();
  static constexpr std::array kTiles{list_micro_kernels<kDepthStep, false>(kShapes),
                                     list_micro_kernels<kDepthStep, kHasPairs>(kShapes)};
  const int64_t vectors = divide_up(columns, kLanes);
  for_each_height(rows, [&](int64_t height, int64_t tiles) CNNBENCH_INLINE {
    kTiles[pairs][(height - 1) * kTileVectors + vectors - 1](factors, tiles, &prefetcher);
  });
}

// Rounds both vectors to bf16 and interleaves them, so that word i holds the pair (first[i], second[i]).
HWY_INLINE Vec pair_up(Vec first, Vec second) {
  const hn::RebindToUnsigned<Pairs> halves;
  const auto lane = hn::Iota(halves, 0);
  const auto order = hn::ShiftRight<1>(lane) + hn::And(lane, hn::Set(halves, 1)) * hn::Set(halves, kLanes);
  const auto both = hn::BitCast(halves, hn::OrderedDemote2To(Pairs(), first, second));
  return hn::BitCast(kFloats, hn::TableLookupLanes(both, hn::IndicesFromVec(halves, order)));
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
