#pragma once

#include <array>

#include "backend/cpu/conv/pass.h"

// Winograd's method finds a tile of results as A' ((G g G') * (B' d B)) A, for the inputs d and the filter g, where *
// is element by element. The matrices evaluate and interpolate polynomials at five points and at infinity.
namespace cnnbench::cpu::winograd {

// These give several times less error than the usual 0, 1, -1, 2, -2, and floats hold their powers exactly.
inline constexpr std::array kPoints{0.0, 0.625, -0.625, 1.5, -1.5};
inline constexpr int kAtInfinity = kPoints.size();

template <size_t kRows, size_t kColumns>
using Matrix = std::array<std::array<float, kColumns>, kRows>;

template <size_t kRows, size_t kColumns>
constexpr Matrix<kColumns, kRows> transposed(const Matrix<kRows, kColumns>& matrix) {
  Matrix<kColumns, kRows> result{};
  for (size_t i = 0; i < kRows * kColumns; ++i) result[i % kColumns][i / kColumns] = matrix[i / kColumns][i % kColumns];
  return result;
}

// A row for each point, with its powers. `weighted` divides them by its distances from the other points.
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

// A row for each point, with the coefficients of the polynomial whose roots are the other points.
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

inline constexpr auto kFromInputs = interpolation();  // B'

// For tiles of kSide by kSide results. A filter's gradient takes the same way in reverse.
template <int kSide>
struct Matrices {
  static constexpr int kResults = kSide;
  static constexpr int kTaps = kTileSide + 1 - kSide;
  static constexpr auto kFromFilter = evaluation<kTaps>(true);    // G
  static constexpr auto kFromResults = evaluation<kSide>(false);  // A
  static constexpr auto kToFilter = transposed(kFromFilter);
  static constexpr auto kToResults = transposed(kFromResults);
};

}  // namespace cnnbench::cpu::winograd
