#pragma once

// This file describes the geometry of the CPU convolutions. Each convolution runs as one or more passes, and each pass
// runs as one or more GEMMs.

#include <vector>

#include "ops/convolution.h"

namespace cnnbench::cpu {

using Range = Slide::Range;

// Splits [0, count) into `parts` ranges as evenly as possible, and returns the one at `index`.
constexpr Range even_part(int64_t count, int64_t parts, int64_t index) {
  return {count * index / parts, count * (index + 1) / parts};
}

// Converts `part`, which is relative to the start of `whole`, to an absolute range.
constexpr Range within(Range whole, Range part) { return {whole.begin + part.begin, whole.begin + part.end}; }

// Returns the first or the second half of a range.
constexpr Range half_of(Range whole, int half) { return within(whole, even_part(whole.size(), 2, half)); }

// The indices first, first + step, and so on, along an axis of length `total`.
struct StridedRange {
  int64_t first;
  int64_t step;
  int64_t total;

  constexpr int64_t operator[](int64_t index) const { return first + index * step; }
};

// The windows that slide over an N, H, W, C tensor. Window positions are numbered across the whole batch.
struct WindowGeometry {
  int64_t batch;
  Slide rows;
  Slide columns;
  int64_t channels;

  int64_t positions() const { return batch * rows.output * columns.output; }
  int64_t window_elements() const { return rows.size * columns.size * channels; }
  int64_t pixel(int64_t picture, int64_t row, int64_t column) const {
    return (picture * rows.input + row) * columns.input + column;
  }
  // True if window i is exactly pixel i, as in a 1x1 convolution with stride 1 and no padding.
  bool is_pixel_by_pixel() const { return rows.is_cell_by_cell() && columns.is_cell_by_cell(); }
};

// A run of consecutive window positions within one row of one image.
struct Line {
  int64_t picture;
  int64_t row;
  Range columns;
  int64_t index;  // The offset of the line's first position within the range that was given to Lines.
};

// Iterates over a range of positions, in lines of at most `longest` positions.
class Lines {
 public:
  Lines(const WindowGeometry& windows, Range positions, int64_t longest = INT32_MAX)
      : height_(windows.rows.output), width_(windows.columns.output), count_(positions.size()), longest_(longest) {
    const int64_t column = positions.begin % width_, row = positions.begin / width_;
    line_ = {row / height_, row % height_, {column, column}, 0};
  }

  // Returns null after the last line.
  const Line* next() {
    line_.index += line_.columns.size();
    if (line_.index == count_) return nullptr;
    if (line_.columns.end == width_) {
      line_.columns.end = 0;
      if (++line_.row == height_) line_.row = 0, ++line_.picture;
    }
    const int64_t first = line_.columns.end;
    line_.columns = {first, first + std::min({width_ - first, count_ - line_.index, longest_})};
    return &line_;
  }

 private:
  int64_t height_, width_, count_, longest_;
  Line line_;
};

// A convolution without its groups. It may use only some of the filter's taps, and write only some of the result's
// pixels.
struct Pass {
  WindowGeometry windows;
  int64_t outputs;
  StridedRange tap_rows, tap_columns;        // These map a cell of the window to a tap of the filter.
  StridedRange result_rows, result_columns;  // These map a window position to a pixel of the result.
  bool backward;                             // If true, the filter's input channels are this pass's outputs.

  int64_t result_pixel(int64_t picture, int64_t row, int64_t column) const {
    return (picture * result_rows.total + result_rows[row]) * result_columns.total + result_columns[column];
  }
};

Pass forward_pass(const ConvolutionShape& shape);
// Returns the passes that together compute the input gradient. There is one for each phase of the stride, so that no
// pass multiplies by inserted zeros. For example, in 1-D with 3 taps, stride 2 and padding 1:
//
//   forward:   y[i]       = w0 x[2i - 1] + w1 x[2i] + w2 x[2i + 1]
//   phase 0:   dx[2i]     = w1 dy[i]                    1 tap,  writes dx[0], dx[2], ...
//   phase 1:   dx[2i + 1] = w2 dy[i] + w0 dy[i + 1]     2 taps, writes dx[1], dx[3], ...
//
// Each phase is a stride-1 convolution over dy. In 2-D, this filter gives four passes: 1x1, 1x2, 2x1 and 2x2.
std::vector<Pass> backward_passes(const ConvolutionShape& shape);

enum class Method {
  kDirect,    // Multiplies the windows by the filter, in fp32.
  kPairs,     // Does the same in bf16, with two terms in each 32-bit lane.
  kWinograd,  // Transforms tiles of the input, in fp32. See winograd.h.
  kStrassen,  // Halves the direct GEMM in all three ways, and needs 7 products instead of 8, in fp32. See strassen.h.
  kGrouped,   // Slides each filter over its own group of channels, in fp32. See grouped_tiling.h.
};

inline constexpr int kTileSide = 6;

// How Winograd's method covers one axis. It needs a short filter with a stride of 1. So the filter is cut into pieces:
// one for each phase of the stride, and more if those are too long. The GEMMs add up the pieces along their depth.
//
//   7 taps, stride 1:   0 1 2 3 | 4 5 6 -        3 taps, stride 2:   0 2 | 1 -        ("-" is a weight of zero)
struct TiledAxis {
  // Pieces of one tap need no transform.
  int64_t points() const { return taps == 1 ? 1 : kTileSide; }
  int64_t results() const { return points() + 1 - taps; }
  // Returns the place of a piece's tap in the window. The piece's input cells have the same places in a tile.
  int64_t cell(int64_t piece, int64_t tap) const { return piece % stride + (piece / stride * taps + tap) * stride; }

  int64_t taps = 1;
  int64_t pieces = 1;
  int64_t stride = 1;
};

// A pass expressed as `points` GEMMs. Each has positions() rows and width() columns, and `depth` is its K dimension.
// A word is 32 bits, and holds one float or two bf16 terms.
struct Products {
  // A pass that does not suit Winograd's or Strassen's method becomes a direct one.
  Products(const Pass& of, Method by);

  int64_t positions() const;
  int64_t width() const { return pass.outputs / fold(); }
  int64_t terms_per_word() const { return method == Method::kPairs ? 2 : 1; }
  int64_t depth_in_words() const { return divide_up(depth, terms_per_word()); }
  bool has_many_points() const { return down.taps > 1 && across.taps > 1; }
  int64_t pixels_per_position() const { return down.results() * across.results() * fold(); }

  // Strassen's method folds two windows into a position, two terms into a word, and two channels into a column.
  int64_t fold() const { return method == Method::kStrassen ? 2 : 1; }
  // Returns the terms or channels behind a range of words or columns. Its first half is folded with its second.
  Range unfolded(Range range) const { return {range.begin * fold(), range.end * fold()}; }
  // No position spans two pictures, so that a picture's result does not depend on the rest of its batch.
  int64_t positions_per_picture() const { return divide_up(windows.rows.output * windows.columns.output, fold()); }
  Range windows_at(Range positions) const;
  // Returns the cell of the pass's window under a tap of one of Winograd's pieces, or -1 if that tap is only padding.
  int64_t cell_of(int64_t piece, int64_t tap) const;

  Pass pass;
  Method method;
  WindowGeometry windows;  // With Winograd's method, these are the input tiles.
  TiledAxis down, across;
  int64_t points = 1;
  int64_t depth;
};

// Whether the method saves enough multiplications in these passes to be worth timing.
bool pays_off(Method method, const std::vector<Pass>& passes);

}  // namespace cnnbench::cpu
