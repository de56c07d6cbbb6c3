#pragma once

// The coefficients of one level of Strassen's matrix product. The windows A, the filter B and the result C are each cut
// into four blocks, in the order 11, 12, 21, 22. Product i multiplies a sum of A's blocks by a sum of B's, and is added
// to some of C's blocks. The filter gradient applies the same sums in reverse.
//
// The sums mix channels. So an element's rounding error follows the size of the larger of two channels, not its own.

#include "backend/cpu/conv/coefficients.h"

namespace cnnbench::cpu::strassen {

inline constexpr int kProducts = 7;
using Sums = Matrix<kProducts, 4>;

inline constexpr Sums kFromInputs{
    {{1, 0, 0, 1}, {0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 0, 1}, {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}}};
inline constexpr Sums kFromFilter{
    {{1, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, -1}, {-1, 0, 1, 0}, {0, 0, 0, 1}, {1, 1, 0, 0}, {0, 0, 1, 1}}};
inline constexpr Sums kFromResults{
    {{1, 0, 0, 1}, {0, 0, 1, -1}, {0, 1, 0, 1}, {1, 0, 1, 0}, {-1, 1, 0, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}}};
inline constexpr auto kToFilter = transposed(kFromFilter);
inline constexpr auto kToResults = transposed(kFromResults);

}  // namespace cnnbench::cpu::strassen
