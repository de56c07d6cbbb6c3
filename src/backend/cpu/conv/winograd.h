#pragma once

// This file builds the matrices of Winograd's convolution at compile time. A tile of results is
// A' ((G g G') * (B' d B)) A, where d is the input tile, g is the filter, ' transposes and * multiplies element-wise.
// The matrices evaluate and interpolate polynomials at five points and at infinity.
//
// The smallest case, F(2, 3) in 1-D, computes 2 results of a 3-tap filter with 4 multiplications instead of 6:
//
//   m0 = (d0 - d2) * g0     m1 = (d1 + d2) * (g0 + g1 + g2) / 2     y0 = m0 + m1 + m2
//   m3 = (d1 - d3) * g2     m2 = (d2 - d1) * (g0 - g1 + g2) / 2     y1 = m1 - m2 - m3
//
// We use 6x6 input tiles, which take 36 multiplications for each pair of input and output channels. The direct method
// takes 16 * 9 = 144 for F(4x4, 3x3), and 4 * 25 = 100 for F(2x2, 5x5). Summed over the input channels, each of the 36
// elements ("points") becomes one GEMM. A filter such as 1x7 is transformed along one axis only, and has 6 points.

#include "backend/cpu/conv/coefficients.h"
#include "backend/cpu/conv/pass.h"

namespace cnnbench::cpu::winograd {

// These points give several times less error than the usual 0, 1, -1, 2, -2, and their powers are exact in fp32.
inline constexpr std::array kPoints{0.0, 0.625, -0.625, 1.5, -1.5};
inline constexpr int kAtInfinity = kPoints.size();

// Each row holds the powers of one point. If `weighted`, the row is divided by the product of the differences between
// that point and the others.
template <int kTerms>
constexpr Matrix<kTileSide, kTerms> evaluation(bool weighted) {
  Matrix<kTileSide, kTerms> result{};
  for (int point = 0; point < kAtInfinity; ++point) {
    double value = 1;
    for (int other = 0; weighted && other < kAtInfinity; ++other)
      value /= other == point ? 1 : kPoints[point] - kPoints[other];
    for (int term = 0; term < kTerms; ++term, value *= kPoints[point]) result[point][term] = value;
  }
  result[kAtInfinity][kTerms - 1] = 1;
  return result;
}

// The row for each point holds the coefficients of the polynomial whose roots are the other points.
constexpr Matrix<kTileSide, kTileSide> interpolation() {
  Matrix<kTileSide, kTileSide> result{};
  for (int point = 0; point < kTileSide; ++point) {
    auto& polynomial = result[point] = {1};
    for (int root = 0; root < kAtInfinity; ++root) {
      for (int power = kTileSide - 1; power >= 0 && root != point; --power)
        polynomial[power] = (power > 0 ? polynomial[power - 1] : 0) - kPoints[root] * polynomial[power];
    }
  }
  return result;
}

inline constexpr auto kInterpolation = interpolation();
inline constexpr Matrix<1, 1> kIdentity{{{1}}};

// The matrices for one axis, on which the filter has kTaps taps. The filter gradient applies them in reverse.
template <int kTaps>
struct Matrices {
  static constexpr const auto& kFromInputs = kInterpolation;                      // B'
  static constexpr auto kFromFilter = evaluation<kTaps>(true);                    // G
  static constexpr auto kFromResults = evaluation<kTileSide + 1 - kTaps>(false);  // A
  static constexpr auto kToFilter = transposed(kFromFilter);
  static constexpr auto kToResults = transposed(kFromResults);
};

template <>
struct Matrices<1> {
  static constexpr const auto &kFromInputs = kIdentity, &kFromFilter = kIdentity, &kFromResults = kIdentity,
                              &kToFilter = kIdentity, &kToResults = kIdentity;
};

}  // namespace cnnbench::cpu::winograd
