#pragma once

// The geometry of pooling, and the loops over a window that plain and fused kernels share. A thread works on one pack
// of one pixel. The gradients gather from the windows over a pixel, so no two threads write the same element.

#include <cmath>

#include "backend/cuda/kernels/divisor.h"
#include "backend/cuda/kernels/elements.h"

namespace cnnbench::cuda {

struct Cells {
  DEVICE int size() const { return end - begin; }

  int begin;
  int end;
};

// A Slide in 32 bits, as each 64-bit operation takes several instructions.
struct Axis {
  Axis(const Slide& slide, bool forward)
      : input(slide.input),
        output(slide.output),
        size(slide.size),
        before(slide.before),
        stride(slide.stride),
        written(forward ? output : input),
        read(forward ? input : output) {}

  DEVICE int start(int position) const { return position * stride.value - before; }
  DEVICE Cells inputs_of(int position) const {
    return {std::max(start(position), 0), std::min(start(position) + size, input)};
  }
  DEVICE Cells outputs_of(int cell) const {
    return {stride.into(std::max(cell + before - size + stride.value, 0)),
            std::min(stride.into(cell + before) + 1, output)};
  }

  int input, output, size, before;
  Divisor stride;
  Divisor written;  // The length of this pass's result.
  int read;
};

struct PoolShape {
  PoolShape(const Window& window, bool forward, int64_t packs_in_pixel)
      : rows(window.rows, forward), columns(window.columns, forward), packs(packs_in_pixel) {}

  DEVICE int tap_of(int output_row, int output_column, int h, int w) const {
    return (h - rows.start(output_row)) * columns.size + w - columns.start(output_column);
  }
  DEVICE float cells_of(int output_row, int output_column) const {
    return rows.inputs_of(output_row).size() * columns.inputs_of(output_column).size();
  }

  Axis rows, columns;
  Divisor packs;  // The number of packs in a pixel.
};

// A thread's pixel and pack, and the pixels on the other side of the window that it reads.
struct Reach {
  DEVICE Reach(const PoolShape& shape, int pixel, int pack, bool forward)
      : packs(shape.packs.value), width(shape.columns.read) {
    const Divisor::Split in_line = shape.columns.written.split(pixel);
    const Divisor::Split in_picture = shape.rows.written.split(in_line.quotient);
    row = in_picture.remainder;
    column = in_line.remainder;
    other_rows = forward ? shape.rows.inputs_of(row) : shape.rows.outputs_of(row);
    other_columns = forward ? shape.columns.inputs_of(column) : shape.columns.outputs_of(column);
    first = in_picture.quotient * shape.rows.read * width * packs + pack;
  }

  // Calls use(load(index), h, w) for each of those pixels, row by row. It starts kAtOnce loads before it uses the
  // first, as one load at a time would leave the memory idle.
  template <int kAtOnce, class Load, class Use>
  DEVICE void for_each_cell(Load load, Use use) const {
    const int count = std::max(other_rows.size(), 0) * std::max(other_columns.size(), 0);
    const auto advance = [&](int& h, int& w) {
      if (++w == other_columns.end) w = other_columns.begin, ++h;
    };
    for (int done = 0, h = other_rows.begin, w = other_columns.begin; done < count; done += kAtOnce) {
      decltype(load(0)) loaded[kAtOnce] = {};
      UNROLL for (int k = 0, down = h, across = w; k < kAtOnce; ++k, advance(down, across)) {
        if (done + k < count) loaded[k] = load(first + (down * width + across) * packs);
      }
      UNROLL for (int k = 0; k < kAtOnce; ++k, advance(h, w)) {
        if (done + k >= count) break;
        use(loaded[k], h, w);
      }
    }
  }

  int packs;
  int width;
  int row;
  int column;
  Cells other_rows{};
  Cells other_columns{};
  int first;
};

// The most usual window is 3x3 with a stride of 2. It has 9 cells, and at most 4 such windows cover a pixel.
inline constexpr int kUsualCells = 9, kUsualWindows = 4;

template <class P>
using Winners = Pack<uint8_t, P::kSize>;

template <class P>
struct Largest {
  P values;
  Winners<P> winners;
  P sources;  // What each value was before the change.
};

// Finds the first maximum of change(x, k) in a window, where k is the place in the pack. A NaN wins.
template <class P, class Change>
DEVICE Largest<P> find_largest(const PoolShape& shape, const Reach& reach, const P* x, Change change) {
  float best[P::kSize] = {}, sources[P::kSize] = {};
  int taps[P::kSize] = {};
  bool is_first = true;
  reach.for_each_cell<kUsualCells>([&](int i) { return x[i]; },
                                   [&](const P& in, int h, int w) {
                                     const int tap = shape.tap_of(reach.row, reach.column, h, w);
                                     UNROLL for (int k = 0; k < P::kSize; ++k) {
                                       const float value = change(in[k], k);
                                       if (!is_first && (value <= best[k] || std::isnan(best[k]))) continue;
                                       best[k] = value, sources[k] = in[k], taps[k] = tap;
                                     }
                                     is_first = false;
                                   });
  Largest<P> largest;
  UNROLL for (int k = 0; k < P::kSize; ++k) {
    largest.values.set(k, best[k]);
    largest.sources.set(k, sources[k]);
    largest.winners.values[k] = taps[k];
  }
  return largest;
}

// Adds the gradient of each window that this pixel won to `sums`.
template <class P>
DEVICE void gather_winnings(const PoolShape& shape, const Reach& reach, const P* dy, const Winners<P>* winners,
                            float* sums) {
  struct Cell {
    P dy;
    Winners<P> winners;
  };
  reach.for_each_cell<kUsualWindows>([&](int i) { return Cell{dy[i], winners[i]}; },
                                     [&](const Cell& cell, int h, int w) {
                                       const uint8_t tap = shape.tap_of(h, w, reach.row, reach.column);
                                       UNROLL for (int k = 0; k < P::kSize; ++k) sums[k] +=
                                           cell.winners.values[k] == tap ? cell.dy[k] : 0;
                                     });
}

}  // namespace cnnbench::cuda
