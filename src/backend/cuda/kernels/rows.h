#pragma once

// This file runs kernels that reduce along each row of a matrix, such as layer norm and softmax. A few neighbouring
// threads share a row, and make several passes over it. A block's rows are small, so only the first pass misses the
// cache.

#include <algorithm>
#include <bit>

#include "backend/cuda/kernels/elements.h"

// A Body supplies the arithmetic, with these members:
//
//   kTakesLargest                               If true, the first pass finds a maximum rather than sums.
//   operator()(pass, row, pack, known, sums)    Adds one pack to this pass's sums. known[p] has the totals of an
//                                               earlier pass p. The last pass writes the results.
namespace cnnbench::cuda {

inline constexpr int kRowPasses = 3;

struct RowSums {
  static constexpr int kCount = 3;
  float of[kCount];
};

template <class Body>
struct EachRow {
  static constexpr int kPhases = 2 * kRowPasses - 1;  // Between two passes, one thread adds up the sums of each row.
  static constexpr int kLeastLanes = 4;
  struct Shared {
    RowSums partials[kThreads];
    RowSums totals[kThreads / kLeastLanes][kRowPasses - 1];
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const int pass = phase / 2, lanes = 1 << lane_bits, lane = thread.index & (lanes - 1);
    const int slot = thread.index >> lane_bits;
    const int64_t row = thread.block * (kThreads >> lane_bits) + slot;
    if (row >= rows) return;
    const bool takes_largest = Body::kTakesLargest && pass == 0;
    RowSums sums{{takes_largest ? -INFINITY : 0}};
    if (phase % 2 == 0) {
      RowSums known[kRowPasses - 1] = {};
      UNROLL for (int p = 0; p < kRowPasses - 1; ++p) {
        if (p < pass) known[p] = shared.totals[slot][p];
      }
      UNROLL_BY_4 for (int pack = lane; pack < packs; pack += lanes) body(pass, row, pack, known, sums);
      if (pass < kRowPasses - 1) shared.partials[thread.index] = sums;
    } else if (lane == 0) {
      UNROLL_BY_4 for (int other = 0; other < lanes; ++other) {
        const RowSums& partial = shared.partials[thread.index + other];
        UNROLL for (int s = 0; s < RowSums::kCount; ++s) sums.of[s] =
            takes_largest ? fmaxf(sums.of[s], partial.of[s]) : sums.of[s] + partial.of[s];
      }
      shared.totals[slot][pass] = sums;
    }
  }

  int64_t rows;
  int packs;      // The number of packs in a row.
  int lane_bits;  // The base-2 logarithm of the number of threads that share a row.
  Body body;
};

template <class Body>
void for_each_row(Stream& stream, int64_t rows, int packs, const Body& body) {
  constexpr int kPacksPerThread = 4;
  const auto wanted = std::clamp<int64_t>(divide_up(packs, kPacksPerThread), EachRow<Body>::kLeastLanes, kWarpSize);
  const int lane_bits = std::bit_width(static_cast<uint32_t>(wanted - 1));
  launch(stream, divide_up(rows, kThreads >> lane_bits), EachRow<Body>{rows, packs, lane_bits, body});
}

}  // namespace cnnbench::cuda
