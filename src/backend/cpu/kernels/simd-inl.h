// These are the building blocks of the SIMD kernels. Highway includes this file once for each instruction set, which is
// the reason for its unusual guard.

#if defined(CNNBENCH_BACKEND_CPU_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_KERNELS_SIMD_INL_H
#undef CNNBENCH_BACKEND_CPU_KERNELS_SIMD_INL_H
#else
#define CNNBENCH_BACKEND_CPU_KERNELS_SIMD_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include <hwy/highway.h>

#include "backend/cpu/kernels/channel_scratch.h"
#include "backend/cpu/kernels/kernels.h"
#include "base/parallel.h"

// Marks a lambda in a kernel's inner loop.
#ifndef CNNBENCH_INLINE
#define CNNBENCH_INLINE __attribute__((always_inline)) HWY_ATTR

#endif

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }

// An initializer of {} would leave NEON's vectors undefined.
template <size_t kCount>
HWY_INLINE void set_to_zero(Vec (&vectors)[kCount]) {
#pragma GCC unroll 4
  for (Vec& vector : vectors) vector = splat(0);
}

// Which lanes of a vector are within an array. Loads give zeros in the others, and stores leave them alone.
struct AllLanes {
  static constexpr size_t count = kLanes;
};
struct FirstLanes {
  size_t count;
};

template <class T, class Lanes>
HWY_INLINE Vec load(const T* from, Lanes lanes) {
  const hn::Rebind<T, Floats> stored;
  const auto raw = std::is_same_v<Lanes, AllLanes> ? hn::LoadU(stored, from) : hn::LoadN(stored, from, lanes.count);
  if constexpr (std::is_same_v<T, float>) {
    return raw;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return hn::ConvertTo(kFloats, hn::PromoteTo(hn::RebindToSigned<Floats>(), raw));
  } else {
    return hn::PromoteTo(kFloats, raw);
  }
}

template <class T, class Lanes>
HWY_INLINE void store(Vec values, T* to, Lanes lanes) {
  const hn::Rebind<T, Floats> stored;
  hn::Vec<decltype(stored)> raw;
  if constexpr (std::is_same_v<T, float>) {
    raw = values;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    raw = hn::DemoteTo(stored, hn::ConvertTo(hn::RebindToSigned<Floats>(), values));
  } else {
    raw = hn::DemoteTo(stored, values);
  }
  if constexpr (std::is_same_v<Lanes, AllLanes>) {
    hn::StoreU(raw, stored, to);
  } else {
    hn::StoreN(raw, stored, to, lanes.count);
  }
}

// Calls body(index, lanes) for each vector of [begin, end).
template <class Body>
HWY_INLINE void for_each_vector(int64_t begin, int64_t end, Body body) {
  for (; begin + kLanes <= end; begin += kLanes) body(begin, AllLanes{});
  if (begin < end) body(begin, FirstLanes{static_cast<size_t>(end - begin)});
}

// Does the same over [0, size) on all threads. No two threads share a cache line.
template <class Body>
void parallel_for_each_vector(int64_t size, Body body) {
  constexpr int64_t kGrain = 64;
  parallel_for(divide_up(size, kGrain), [&](Part part) HWY_ATTR {
    for_each_vector(part.begin * kGrain, std::min(part.end * kGrain, size), body);
  });
}

// Calls body(element index, channel, lanes) for each vector of each row of a tensor, on all threads. A body may take
// the number of the row as a fourth argument.
template <class Body>
void parallel_for_each_row(const TensorType& type, Body body) {
  const int64_t channels = type.channels();
  parallel_for(type.rows(), [&](Part part) HWY_ATTR {
    const Body local = body;  // Stores cannot alias this copy, so its captures stay in registers.
    for (int64_t row = part.begin; row < part.end; ++row) {
      for_each_vector(0, channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
        if constexpr (std::is_invocable_v<Body, int64_t, int64_t, AllLanes>) {
          local(row * channels + c, c, lanes);
        } else {
          local(row * channels + c, c, lanes, row);
        }
      });
    }
  });
}

// Two sums over the rows of a tensor, for each channel. add(element index, channel, lanes, first, second) adds one
// vector's terms. Float sums are moved into doubles every few hundred rows, so their error does not grow with the
// batch.
template <class AddTerms>
void sum_each_channel(const TensorType& type, const ChannelScratch& scratch, AddTerms add) {
  constexpr int64_t kRowsInFloat = 256;
  const int64_t channels = type.channels();
  const int64_t width = scratch.width();
  // Rows summed in registers. They span at most 4 KiB, so that they do not compete for the same cache sets.
  const int64_t rows_at_once = std::clamp<int64_t>(1024 / channels, 1, 16);

  parallel_for(type.rows(), [&](Part part) HWY_ATTR {
    const AddTerms local = add;
    float* recent = scratch.recent_sums(part.index);
    double* sums = scratch.sums(part.index);
    std::fill_n(sums, 2 * width, 0.0);
    for (int64_t start = part.begin; start < part.end; start += kRowsInFloat) {
      const int64_t stop = std::min(start + kRowsInFloat, part.end);
      std::fill_n(recent, 2 * width, 0.0F);
      for (int64_t row = start; row < stop; row += rows_at_once) {
        const int64_t end = std::min(row + rows_at_once, stop) * channels;
        for_each_vector(0, channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
          Vec first = load(recent + c, AllLanes{});
          Vec second = load(recent + width + c, AllLanes{});
          for (int64_t i = row * channels + c; i < end; i += channels) local(i, c, lanes, first, second);
          store(first, recent + c, AllLanes{});
          store(second, recent + width + c, AllLanes{});
        });
      }
      for (int64_t c = 0; c < 2 * width; ++c) sums[c] += recent[c];
    }
  });
}

// Calls body(T{}) with the C++ type that stores a floating-point `dtype`.
template <class Body>
void with_stored_type(DType dtype, Body body) {
  switch (dtype) {
    case DType::kF32:
      return body(float{});
    case DType::kBF16:
      return body(hwy::bfloat16_t{});
    case DType::kF16:
      return body(hwy::float16_t{});
    case DType::kF64:
    case DType::kI32:
    case DType::kI64:
    case DType::kU8:
    case DType::kI8:
      break;
  }
  refuse_type(dtype);
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
