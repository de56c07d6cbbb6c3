#pragma once

// Small matrices of coefficients that are known at compile time.

#include <array>
#include <cstddef>

namespace cnnbench::cpu {

template <size_t kRows, size_t kColumns>
using Matrix = std::array<std::array<float, kColumns>, kRows>;

template <size_t kRows, size_t kColumns>
constexpr Matrix<kColumns, kRows> transposed(const Matrix<kRows, kColumns>& matrix) {
  Matrix<kColumns, kRows> result{};
  for (size_t i = 0; i < kRows * kColumns; ++i) result[i % kColumns][i / kColumns] = matrix[i / kColumns][i % kColumns];
  return result;
}

}  // namespace cnnbench::cpu
