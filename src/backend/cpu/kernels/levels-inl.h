// Loads the scales and zeros of a vector of channels, and stores levels as bytes.

#if defined(CNNBENCH_BACKEND_CPU_KERNELS_LEVELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_KERNELS_LEVELS_INL_H
#undef CNNBENCH_BACKEND_CPU_KERNELS_LEVELS_INL_H
#else
#define CNNBENCH_BACKEND_CPU_KERNELS_LEVELS_INL_H
#endif

#include "backend/cpu/kernels/levels.h"
#include "backend/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

using Integers = hn::RebindToSigned<Floats>;
using IntegerVec = hn::Vec<Integers>;
using Halves = hn::Repartition<int16_t, Floats>;
inline constexpr Integers kIntegers;
inline constexpr Halves kHalves;

template <class Lanes>
HWY_INLINE Vec scales_of(LevelVectors levels, int64_t channel, Lanes lanes) {
  return levels.is_per_channel ? load(levels.scales + channel, lanes) : splat(*levels.scales);
}

template <class Lanes>
HWY_INLINE Vec zeros_of(LevelVectors levels, int64_t channel, Lanes lanes) {
  return levels.is_per_channel ? load(levels.zeros + channel, lanes) : splat(*levels.zeros);
}

// Rounds numbers from 0 to 255. It has fewer instructions than Highway's rounding, which also handles overflow.
HWY_INLINE IntegerVec nearest_levels(Vec values) {
  return hn::And(hn::BitCast(kIntegers, values + splat(0x1p23F)), hn::Set(kIntegers, 0xFF));
}

template <class Lanes>
HWY_INLINE void store_levels(Vec values, uint8_t* to, Lanes lanes) {
  const hn::Rebind<uint8_t, Floats> bytes;
  hn::StoreN(hn::DemoteTo(bytes, nearest_levels(values)), bytes, to, lanes.count);
}

HWY_INLINE void store_levels(Vec first, Vec second, uint8_t* to) {
  const hn::Rebind<uint8_t, Halves> bytes;
  const auto both = hn::OrderedDemote2To(kHalves, nearest_levels(first), nearest_levels(second));
  hn::StoreU(hn::DemoteTo(bytes, both), bytes, to);
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
