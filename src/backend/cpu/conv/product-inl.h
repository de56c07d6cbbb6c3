// The one matrix product under all of our convolutions: a tile of sums that stays in registers.

#if defined(CNNBENCH_BACKEND_CPU_CONV_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_PRODUCT_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_PRODUCT_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_PRODUCT_INL_H
#endif

#include <array>
#include <utility>

#include "backend/cpu/conv/prefetcher.h"
#include "backend/cpu/conv/tiling.h"
#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// The sums, one row of the right factor and one word of the left just fit the registers.
inline constexpr int kTileVectors = HWY_REGISTERS / 8;
inline constexpr int64_t kPanel = kTileVectors * kLanes;
// A tile goes through the depth a few words at a turn, as a core that two threads share has no instructions to spare.
inline constexpr int kTurnWords = 4;
// The lines to prefetch in a turn, which is about as fast as memory can deliver them.
inline constexpr int kBurst = kPanel == 64 ? 4 : 1;
inline constexpr bool kHasPairs = HWY_NATIVE_DOT_BF16;

using Pairs = hn::Repartition<hwy::bfloat16_t, Floats>;

// sums = left * right, in words that hold one float or two bf16 terms.
struct Factors {
  const float* left;
  int64_t row_step;
  const float* right;  // `depth` rows, each as many vectors wide as the tile.
  int64_t depth;
  float* sums;  // Rows of kPanel.
  bool adds;    // To what is there.
  // A run of memory to prefetch, a step further for each word of depth.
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

// Holds a factor in its register until its last sum is made. GCC would otherwise put that sum there, and then spend
// instructions on moving the sums back.
HWY_INLINE void keep([[maybe_unused]] Vec factor, [[maybe_unused]] Vec sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm volatile("" : : "v"(factor.raw), "v"(sum.raw));
#endif
}

// Prefetches the `wanted` lines as it goes. The left factor's rows are 1 apart unless its words of depth are.
template <int kDepthStep, bool kPairs, int kRows, int kVectors>
void multiply_tile(const Factors& factors, std::span<const char* const> wanted) {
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
    HWY_FENCE;  // Or the compiler loads the next word early, and runs out of registers.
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
      add_word();
    }
    ahead += kBurst * ahead_step;
  }
  for (; depth > 0; --depth) add_word();

  // Earlier sums are added last, which keeps the error of a long sum small.
  const auto place = [result](int i) { return result + i / kVectors * kPanel + i % kVectors * kLanes; };
  if (factors.adds) {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) hn::StoreU(sums[i] + hn::LoadU(kFloats, place(i)), kFloats, place(i));
  } else {
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) hn::StoreU(sums[i], kFloats, place(i));
  }
}

template <int kDepthStep, bool kPairs, int... kIndex>
constexpr auto list_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{&multiply_tile<kDepthStep, kPairs, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}

// Any number of rows by up to kPanel columns, in tiles of even height.
template <int kDepthStep>
HWY_INLINE void multiply(bool pairs, int64_t rows, int64_t columns, Factors factors, Prefetcher& prefetcher) {
  constexpr auto kShapes = std::make_integer_sequence<int, kTileRows * kTileVectors>();
  static constexpr std::array kTiles{list_tiles<kDepthStep, false>(kShapes),
                                     list_tiles<kDepthStep, kHasPairs>(kShapes)};
  const int64_t vectors = divide_up(columns, kLanes);
  for (int64_t tiles = divide_up(rows, kTileRows); tiles > 0; --tiles) {
    const int64_t height = rows > (kTileRows - 1) * tiles ? kTileRows : divide_up(rows, tiles);
    kTiles[pairs][(height - 1) * kTileVectors + vectors - 1](factors,
                                                             prefetcher.take(factors.depth / kTurnWords * kBurst));
    factors.left += height * factors.row_step;
    factors.sums += height * kPanel;
    factors.ahead += factors.depth * factors.ahead_step;
    rows -= height;
  }
}

// The words that hold the two as bf16 terms, lane by lane.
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
