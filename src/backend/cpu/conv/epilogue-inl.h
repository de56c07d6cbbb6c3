// This is the epilogue of the CPU convolutions. It writes a panel's sums to the result, and applies the fused ops while
// the sums are still in the cache.

#if defined(CNNBENCH_BACKEND_CPU_CONV_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_EPILOGUE_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_EPILOGUE_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_EPILOGUE_INL_H
#endif

#include <span>

#include <hwy/cache_control.h>

#include "backend/cpu/conv/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// Rows of kPanel sums. `places` has the index of each row's pixel in the result. The index is negative for a pixel
// outside the image, and the first row is always inside.
struct Finished {
  const float* sums;
  std::span<const int64_t> places;
  const float* slopes = nullptr;  // The slopes of a curved activation, laid out as the sums, if they are known already.
};

// Rounds to T, which gives the value that a later kernel will read back.
template <class T>
HWY_INLINE Vec rounded(Vec value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    return hn::PromoteTo(kFloats, hn::DemoteTo(hn::Rebind<T, Floats>(), value));
  }
}

// Calls body(vector number, sum, index in the result, index in the rows) for kVectors vectors of each row.
template <int kVectors, class Body>
HWY_INLINE void for_each_sum(Finished rows, int64_t channel, Body body) {
  for (int64_t row = 0; const int64_t place : rows.places) {
    if (place >= 0) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        body(v, load(rows.sums + row + v * kLanes, AllLanes{}), place + channel + v * kLanes, row + v * kLanes);
    }
    row += kPanel;
  }
}

// The per-channel totals of a few rows, in float.
template <int kVectors>
struct Subtotals {
  HWY_INLINE Subtotals() { set_to_zero(shift), set_to_zero(first), set_to_zero(second); }

  // Adds the subtotals to `totals`. If they are sums of (value - shift) and of its square, this undoes the shift. It
  // uses double, because float would lose the variance of a channel whose mean is far from zero.
  template <class Lanes>
  HWY_INLINE void add_to(double* totals, int64_t width, Lanes lanes, double rows) const {
#pragma GCC unroll 4  // With a variable index, the subtotals could not stay in registers.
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

  Vec shift[kVectors];
  Vec first[kVectors];
  Vec second[kVectors];
};

template <class T, int kVectors, class Lanes>
void run_epilogue_on_vectors(const Epilogue& epilogue, Finished rows, int64_t channel, Lanes lanes, int thread) {
  T* const result = static_cast<T*>(epilogue.result);
  const bool streams = epilogue.streams;
  const auto write = [=](Vec value, int64_t i) CNNBENCH_INLINE {
    if constexpr (std::is_same_v<T, float> && std::is_same_v<Lanes, AllLanes>) {
      if (streams) return hn::Stream(value, kFloats, result + i);
    }
    store(value, result + i, lanes);
  };
  Subtotals<kVectors> totals;
  const auto each_channel = [&](Vec(&vectors)[kVectors], const float* values) CNNBENCH_INLINE {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) vectors[v] = values ? load(values + channel + v * kLanes, lanes) : splat(0);
  };

  switch (epilogue.kind) {
    case Epilogue::Kind::kActivate: {
      Vec bias[kVectors];
      each_channel(bias, epilogue.bias);
      if (const T* addend = static_cast<const T*>(epilogue.addend)) {
        const Clamp clamp = clamp_of(epilogue.activation);
        return for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i, int64_t) CNNBENCH_INLINE {
          write(activate(clamp, sum + bias[v] + load(addend + i, lanes)), i);
        });
      }
      return with_activation(epilogue.activation, [&](auto function) CNNBENCH_INLINE {
        for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i, int64_t) CNNBENCH_INLINE {
          write(activate(function, sum + bias[v]), i);
        });
      });
    }
    case Epilogue::Kind::kStatistics:
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) totals.shift[v] = rounded<T>(load(rows.sums + v * kLanes, AllLanes{}));
      for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i, int64_t) CNNBENCH_INLINE {
        write(sum, i);
        const Vec shifted = rounded<T>(sum) - totals.shift[v];
        totals.first[v] += shifted;
        totals.second[v] = hn::MulAdd(shifted, shifted, totals.second[v]);
      });
      break;
    case Epilogue::Kind::kGradient: {
      const T *addend = static_cast<const T*>(epilogue.addend), *y = static_cast<const T*>(epilogue.y);
      const T* x = static_cast<const T*>(epilogue.x.data);
      Vec mean[kVectors], scale[kVectors], beta[kVectors];
      each_channel(mean, epilogue.x.mean);
      each_channel(scale, epilogue.x.scale);
      each_channel(beta, epilogue.x.beta);
      if (rows.slopes != nullptr) {
        for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i, int64_t own) CNNBENCH_INLINE {
          const Vec gradient = sum * load(rows.slopes + own, AllLanes{});
          write(gradient, i);
          totals.first[v] += gradient;
          totals.second[v] = hn::MulAdd(gradient, load(x + i, lanes) - mean[v], totals.second[v]);
        });
        break;
      }
      with_activation(epilogue.activation, [&](auto function) CNNBENCH_INLINE {
        for_each_sum<kVectors>(rows, channel, [&](int v, Vec sum, int64_t i, int64_t) CNNBENCH_INLINE {
          if (addend != nullptr) sum += load(addend + i, lanes);
          const Vec centred = x != nullptr ? load(x + i, lanes) - mean[v] : splat(0);
          const Vec output = y != nullptr ? load(y + i, lanes) : hn::MulAdd(centred, scale[v], beta[v]);
          const Vec gradient = activation_gradient(function, sum, output);
          write(gradient, i);
          totals.first[v] += gradient;
          totals.second[v] = hn::MulAdd(gradient, centred, totals.second[v]);
        });
      });
    }
  }
  const auto count = std::ranges::count_if(rows.places, [](int64_t place) { return place >= 0; });
  totals.add_to(epilogue.totals.sums(thread) + channel, epilogue.totals.width(), lanes, count);
}

// Call hwy::FlushStream() before another thread reads the result.
HWY_INLINE void run_epilogue(const Epilogue& epilogue, Finished rows, Range channels, int thread) {
  with_stored_type(epilogue.dtype, [&]<class T>(T) HWY_ATTR {
    if (channels.size() == kPanel)
      return run_epilogue_on_vectors<T, kTileVectors>(epilogue, rows, channels.begin, AllLanes{}, thread);
    for_each_vector(channels.begin, channels.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      run_epilogue_on_vectors<T, 1>(epilogue,
                                    {rows.sums + c - channels.begin, rows.places,
                                     rows.slopes == nullptr ? nullptr : rows.slopes + c - channels.begin},
                                    c, lanes, thread);
    });
  });
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
