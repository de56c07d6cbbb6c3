#pragma once

// The tilings partition the GEMMs of a pass among threads and into cache blocks. A tiling depends only on the shapes,
// the instruction set and the thread count, so these also fix the order of every sum.

#include "backend/cpu/conv/pass.h"

namespace cnnbench::cpu {

inline constexpr int64_t kLineWords = 16;  // The number of words in a cache line.
inline constexpr int kTileRows = 6;        // The height of the register tile, on every instruction set.

// Rounds up to an odd number of cache lines, with at least one spare line. Rows with this stride use all cache sets.
constexpr int64_t padded_words(int64_t words) { return ((divide_up(words, kLineWords) + 1) | 1) * kLineWords; }

// Splits [0, count) into nearly equal parts that start at multiples of `grain`.
struct Partition {
  int64_t count;
  int64_t grain;
  int64_t parts;

  Range operator[](int64_t index) const {
    const Range grains = even_part(divide_up(count, grain), parts, index);
    return {grains.begin * grain, std::min(grains.end * grain, count)};
  }
  // The size of the largest part, rounded up to a multiple of `grain`.
  int64_t largest() const { return divide_up(divide_up(count, grain), parts) * grain; }
};

// The tiling of a forward pass or an input gradient. Each thread owns a range of rows (positions) and a range of
// columns (output channels). It packs one block of its rows, and multiplies that by each of its filter panels in turn.
// For example, a direct 3x3 convolution from 64 to 256 channels on one 28x28 image, with 4 threads and panels of 64:
//
//                        channels 0-127      channels 128-255
//                      | panel 0 | panel 1 | panel 2 | panel 3 |
//   positions   0-391  |     thread 0      |     thread 1      |   Each thread has 6 blocks of at most 66 rows.
//   positions 392-783  |     thread 2      |     thread 3      |
//
// The depth (3 * 3 * 64 = 576) is never split among threads. A thread goes through it in chunks of kChunkWords or less.
struct ForwardTiling : Products {
  static constexpr int64_t kMostBlockPixels = 72 * 25;

  // `panel` is the width of the instruction set's register tile.
  ForwardTiling(const Products& products, int64_t panel, int threads);

  // The packed filter's layout is [panel][point][word of depth][column].
  int64_t point_words(int64_t panel) const { return padded_words(depth_in_words() * panel); }
  int64_t panel_start(int64_t column) const { return column / columns.grain * points * point_words(columns.grain); }
  int64_t filter_words() const {
    return panel_start(width()) + points * point_words(round_up(width() % columns.grain, kLineWords));
  }
  // A thread's scratch space holds its packed block as [point][row][word], and then its sums as [point][row][column].
  // Strassen's method also needs room for two windows.
  int64_t row_words() const { return padded_words(depth_in_words()); }
  int64_t block_words() const { return padded_words(block_rows * row_words()); }
  int64_t sums_words() const { return padded_words(block_rows * columns.grain); }
  int64_t window_words() const { return method == Method::kStrassen ? padded_words(2 * depth) : 0; }
  int64_t thread_words() const { return points * (block_words() + sums_words()) + 2 * window_words(); }
  int64_t threads() const { return rows.parts * columns.parts; }

  Partition rows;
  Partition columns;
  int64_t block_rows;
};

// The tiling of a filter gradient. This GEMM has a row for each term of the forward depth, and sums over the positions.
// A task (an item) is one block of the gradient and one span of the positions. It packs them one chunk at a time.
struct FilterGradientTiling : Products {
  FilterGradientTiling(const Products& products, int64_t panel, int threads);

  int64_t items() const { return spans.parts * rows.parts * columns.parts; }
  int64_t gradient_words() const { return pass.windows.window_elements() * pass.outputs; }
  // A thread's scratch space holds these three buffers for each point, and then a staging buffer for packing.
  int64_t left_words() const { return padded_words(chunk_words * rows.largest()); }
  int64_t right_words() const { return padded_words(chunk_words * columns.largest()); }
  int64_t sums_words() const { return padded_words(rows.largest() * columns.largest()); }
  int64_t packed_row_words() const { return padded_words(fold() * std::max(rows.largest(), columns.largest())); }
  int64_t thread_words() const {
    return points * (left_words() + right_words() + sums_words()) + kPackedRows * packed_row_words();
  }
  // Each span except the first writes a partial gradient, which is stored after the threads' space.
  int64_t scratch_words() const { return threads * thread_words() + (spans.parts - 1) * gradient_words(); }

  static constexpr int64_t kPackedRows = 16;

  Partition spans;
  Partition rows;
  Partition columns;
  int64_t chunk_words;
  int64_t threads;
};

}  // namespace cnnbench::cpu
