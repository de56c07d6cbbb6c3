// This file applies Winograd's transforms, to one vector of channels at a time.

#if defined(CNNBENCH_BACKEND_CPU_CONV_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_WINOGRAD_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_WINOGRAD_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_WINOGRAD_INL_H
#endif

#include "backend/cpu/conv/pack-inl.h"
#include "backend/cpu/conv/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// After unrolling, the compiler removes the tests on the coefficients. A 1 starts the sum, and a 0 costs nothing.
template <size_t kTerms>
HWY_INLINE Vec dot(const std::array<float, kTerms>& coefficients, const Vec (&terms)[kTerms]) {
  size_t start = 0;
#pragma GCC unroll 6
  for (size_t i = 1; i < kTerms; ++i) start = coefficients[i] == 1 || coefficients[start] == 0 ? i : start;
  Vec sum = coefficients[start] == 1 ? terms[start] : splat(coefficients[start]) * terms[start];
#pragma GCC unroll 6
  for (size_t i = 0; i < kTerms; ++i) {
    if (i != start && coefficients[i] != 0) sum = hn::MulAdd(splat(coefficients[i]), terms[i], sum);
  }
  return sum;
}

// Computes M X M', where M is kMatrix. It gets X from read(row, column), and passes the result to write(row, column,
// value).
template <const auto& kMatrix, class Read, class Write>
HWY_INLINE void transform(Read read, Write write) {
  constexpr int kOut = kMatrix.size(), kIn = kMatrix[0].size();
  Vec half[kOut][kIn];
#pragma GCC unroll 6
  for (int j = 0; j < kIn; ++j) {
    Vec column[kIn];
#pragma GCC unroll 6
    for (int i = 0; i < kIn; ++i) column[i] = read(i, j);
#pragma GCC unroll 6
    for (int i = 0; i < kOut; ++i) half[i][j] = dot(kMatrix[i], column);
  }
#pragma GCC unroll 6
  for (int i = 0; i < kOut; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < kOut; ++j) write(i, j, dot(kMatrix[j], half[i]));
  }
}

// The same transform for matrices in memory. `from_row`, `from_cell` and `to_cell` are strides, in floats.
template <const auto& kMatrix>
HWY_INLINE void transform(const float* from, int64_t from_row, int64_t from_cell, float* to, int64_t to_cell) {
  transform<kMatrix>([=](int i, int j)
                         CNNBENCH_INLINE { return load(from + i * from_row + j * from_cell, AllLanes{}); },
                     [=](int i, int j, Vec value)
                         CNNBENCH_INLINE { store(value, to + (i * kMatrix.size() + j) * to_cell, AllLanes{}); });
}

// Transforms the windows at the given positions. place(position, channel) returns where to store the vector of the
// first point, and its arguments are relative to the starts of the ranges. The other points follow at a stride of
// `point_step`.
template <const auto& kMatrix, class Place>
void transform_windows(const Source& source, const WindowGeometry& windows, Range positions, Range channels,
                       int64_t point_step, Place place) {
  Strip strip;
  Lines lines(windows, positions, Strip::kWindows);
  while (const Line* line = lines.next()) {
    for (int64_t first = channels.begin; first < channels.end; first += Strip::kChannels) {
      const Range some{first, std::min(first + Strip::kChannels, channels.end)};
      with_stored_type(source.dtype, [&]<class T>(T) HWY_ATTR { strip.pack<T>(source, windows, *line, some); });
      for (int64_t window = 0; window < line->columns.size(); ++window) {
        for (int64_t c = 0; c < some.size(); c += kLanes) {
          transform<kMatrix>(&strip.pixels[0][window * windows.columns.stride][c], Strip::kWidth * Strip::kChannels,
                             Strip::kChannels, place(line->index + window, first - channels.begin + c), point_step);
        }
      }
    }
  }
}

// Calls body(winograd::Matrices<side>()).
template <class Body>
HWY_INLINE void with_matrices(int64_t side, Body body) {
  side == 4 ? body(winograd::Matrices<4>()) : body(winograd::Matrices<2>());
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
