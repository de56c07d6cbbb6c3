// Writes a panel's sums to the result, and does the work of the ops after a convolution while they are at hand.

#if defined(CNNBENCH_BACKEND_CPU_CONV_ENDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_ENDING_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_ENDING_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_ENDING_INL_H
#endif

#include <span>

#include "backend/cpu/conv/gather-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// Rows of kPanel sums, and the index in the result of each row's pixel: negative for one beyond the picture's edge,
// which the first never is.
struct Finished {
  const float* sums;
  std::span<const int64_t> places;
};

// As it will be read back.
template <class T>
HWY_INLINE Vec rounded(Vec value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    return hn::PromoteTo(kFloats, hn::DemoteTo(hn::Rebind<T, Floats>(), value));
  }
}

// Calls body(vector number, sum, index in the result) for kVectors vectors of each row.
template <int kVectors, class Body>
HWY_INLINE void for_each_sum(Finished rows, int64_t channel, Body body) {
  for (const int64_t place : rows.places) {
    if (place >= 0) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        body(v, load(rows.sums + v * kLanes, AllLanes{}), place + channel + v * kLanes);
    }
    rows.sums += kPanel;
  }
}

// The totals of a few rows, in float.
template <int kVectors>
struct Subtotals {
  // Where they are of values less a shift, and of the squares of those, this puts the shift back. It does so in double,
  // as the variance of a channel whose mean is far from zero would otherwise be lost.
  template <class Lanes>
  HWY_INLINE void add_to(double* totals, int64_t width, Lanes lanes, double rows) const {
    for (int v = 0; v < kVectors; ++v, totals += kLanes) {
      float shifts[kLanes], firsts[kLanes], seconds[kLanes];
      store(shift[v], shifts, AllLanes{});
      store(first[v], firsts, AllLanes{});
      store(second[v], seconds, AllLanes{});
#pragma omp simd
      for (size_t i = 0; i < lanes.count; ++i) {
        const double sum = firsts[i] + rows * shifts[i];
        totals[i] += sum;
        totals[width + i] += seconds[i] + shifts[i] * (sum + firsts[i]);
      }
    }
  }

  Vec shift[kVectors] = {};
  Vec first[kVectors] = {};
  Vec second[kVectors] = {};
};

template <class T, int kVectors, class Lanes>
void end_vectors(const Ending& ending, Finished rows, int64_t channel, Lanes lanes, int thread) {
  T* const result = static_cast<T*>(ending.result);
  const Clamp clamp = ending.clamp;
  Subtotals<kVectors> totals;
  const auto each_channel = [&](Vec(&vectors)[kVectors], const float* values) CNNBENCH_INLINE {
    for (int v = 0; v < kVectors; ++v) vectors[v] = values ? load(values + channel + v * kLanes, lanes) : splat(0);
  };

  switch (ending.kind) {
    case Ending::Kind::kActivate: {
      Vec bias[kVectors];
      each_channel(bias, ending.bias);
      return for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i) CNNBENCH_INLINE {
        store(activate(clamp, sum + bias[v]), result + i, lanes);
      });
    }
    case Ending::Kind::kStatistics:
      for (int v = 0; v < kVectors; ++v) totals.shift[v] = rounded<T>(load(rows.sums + v * kLanes, AllLanes{}));
      for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i) CNNBENCH_INLINE {
        store(sum, result + i, lanes);
        const Vec shifted = rounded<T>(sum) - totals.shift[v];
        totals.first[v] += shifted;
        totals.second[v] = hn::MulAdd(shifted, shifted, totals.second[v]);
      });
      break;
    case Ending::Kind::kGradient: {
      const T *addend = static_cast<const T*>(ending.addend), *y = static_cast<const T*>(ending.y);
      const T* x = static_cast<const T*>(ending.x.data);
      Vec mean[kVectors], scale[kVectors], beta[kVectors];
      each_channel(mean, ending.x.mean);
      each_channel(scale, ending.x.scale);
      each_channel(beta, ending.x.beta);
      for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i) CNNBENCH_INLINE {
        if (addend != nullptr) sum += load(addend + i, lanes);
        const Vec centred = x != nullptr ? load(x + i, lanes) - mean[v] : splat(0);
        const Vec output = y != nullptr ? load(y + i, lanes) : hn::MulAdd(centred, scale[v], beta[v]);
        const Vec gradient = activation_gradient(clamp, sum, output);
        store(gradient, result + i, lanes);
        totals.first[v] += gradient;
        totals.second[v] = hn::MulAdd(gradient, centred, totals.second[v]);
      });
    }
  }
  const auto count = std::ranges::count_if(rows.places, [](int64_t place) { return place >= 0; });
  totals.add_to(ending.totals.sums(thread) + channel, ending.totals.width(), lanes, count);
}

HWY_INLINE void end_panel(const Ending& ending, Finished rows, Range channels, int thread) {
  with_stored_type(ending.dtype, [&]<class T>(T) HWY_ATTR {
    if (channels.size() == kPanel)
      return end_vectors<T, kTileVectors>(ending, rows, channels.begin, AllLanes{}, thread);
    for_each_vector(channels.begin, channels.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      end_vectors<T, 1>(ending, {rows.sums + c - channels.begin, rows.places}, c, lanes, thread);
    });
  });
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
