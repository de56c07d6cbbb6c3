#pragma once

#include "backend/cpu/conv/pass.h"

// How the products of a pass are cut up for threads and caches. The cut depends only on the shapes, the instruction set
// and the thread count, so the order of every sum does too.
namespace cnnbench::cpu {

inline constexpr int64_t kLineWords = 16;  // In a cache line.
inline constexpr int kTileRows = 6;        // Of the register tile, on every instruction set.

// An odd number of whole lines, with one to spare: rows so far apart use all the sets of a cache.
constexpr int64_t padded_words(int64_t words) { return ((divide_up(words, kLineWords) + 1) | 1) * kLineWords; }

// [0, count) in even parts that start at multiples of `grain`.
struct Cut {
  int64_t count;
  int64_t grain;
  int64_t parts;

  Range operator[](int64_t index) const {
    const Range grains = even_part(divide_up(count, grain), parts, index);
    return {grains.begin * grain, std::min(grains.end * grain, count)};
  }
  // In whole grains.
  int64_t largest() const { return divide_up(divide_up(count, grain), parts) * grain; }
};

// For a forward pass or an input's gradient. Each thread has a part of the rows and a part of the columns. It packs a
// block of its rows, and multiplies that by one panel of the filter after another.
struct Convolving : Products {
  static constexpr int64_t kMostBlockPixels = 72 * 16;

  // `panel` is the width of the instruction set's register tile.
  Convolving(const Products& products, int64_t panel, int threads);

  // The packed filter is by panel, point, word of depth and column.
  int64_t point_words(int64_t width) const { return padded_words(depth_in_words() * width); }
  int64_t panel_start(int64_t column) const { return column / columns.grain * points * point_words(columns.grain); }
  int64_t filter_words() const {
    return panel_start(pass.outputs) + points * point_words(round_up(pass.outputs % columns.grain, kLineWords));
  }
  // A thread's scratch space is its block, by point, row and word, and then its sums, by point, row and column.
  int64_t row_words() const { return padded_words(depth_in_words()); }
  int64_t block_words() const { return padded_words(block_rows * row_words()); }
  int64_t sums_words() const { return padded_words(block_rows * columns.grain); }
  int64_t thread_words() const { return points * (block_words() + sums_words()); }
  int64_t threads() const { return rows.parts * columns.parts; }

  Cut rows;
  Cut columns;
  int64_t block_rows;
};

// For a filter's gradient, which has a row for each term of the depth and sums over the positions. An item of work is a
// block of it and a part of the positions, which it packs a chunk at a time.
struct Correlating : Products {
  Correlating(const Products& products, int64_t panel, int threads);

  int64_t items() const { return positions.parts * rows.parts * columns.parts; }
  int64_t gradient_words() const { return pass.walk.window_elements() * pass.outputs; }
  // A thread's scratch space has these three for each point, and then room to gather in.
  int64_t left_words() const { return padded_words(chunk_words * rows.largest()); }
  int64_t right_words() const { return padded_words(chunk_words * columns.largest()); }
  int64_t sums_words() const { return padded_words(rows.largest() * columns.largest()); }
  int64_t gathered_row_words() const { return padded_words(std::max(rows.largest(), columns.largest())); }
  int64_t thread_words() const {
    return points * (left_words() + right_words() + sums_words()) + kGatheredRows * gathered_row_words();
  }
  // The parts of the positions but the first have gradients of their own, after the threads' space.
  int64_t scratch_words() const { return threads * thread_words() + (positions.parts - 1) * gradient_words(); }

  static constexpr int64_t kGatheredRows = 16;

  Cut positions;
  Cut rows;
  Cut columns;
  int64_t chunk_words;
  int64_t threads;
};

}  // namespace cnnbench::cpu
