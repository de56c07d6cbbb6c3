#pragma once

#include <vector>

#include "graph/ops/convolution.h"

// The geometry of our convolutions. Each is made of passes, and each pass of matrix products.
namespace cnnbench::cpu {

using Range = Slide::Range;

// Part `index` of [0, count), cut as evenly as can be.
constexpr Range even_part(int64_t count, int64_t parts, int64_t index) {
  return {count * index / parts, count * (index + 1) / parts};
}

// A part of a range, counted from its start.
constexpr Range within(Range whole, Range part) { return {whole.begin + part.begin, whole.begin + part.end}; }

// The numbers first, first + step, and so on, among `total`.
struct Comb {
  int64_t first;
  int64_t step;
  int64_t total;

  constexpr int64_t operator[](int64_t index) const { return first + index * step; }
};

// Windows that slide over an N, H, W, C tensor. Their positions are numbered through the whole batch.
struct Walk {
  int64_t batch;
  Slide rows;
  Slide columns;
  int64_t channels;

  int64_t positions() const { return batch * rows.output * columns.output; }
  int64_t window_elements() const { return rows.size * columns.size * channels; }
  int64_t pixel(int64_t picture, int64_t row, int64_t column) const {
    return (picture * rows.input + row) * columns.input + column;
  }
  // Whether window number i is pixel number i.
  bool is_pixel_by_pixel() const;
};

// Neighbouring positions of a Walk in one row of one picture.
struct Line {
  int64_t picture;
  int64_t row;
  Range columns;
  int64_t index;  // Of the first, among those that were asked for.
};

// Steps through some positions, in lines of at most `longest`.
class Lines {
 public:
  Lines(const Walk& walk, Range positions, int64_t longest = INT32_MAX)
      : height_(walk.rows.output), width_(walk.columns.output), count_(positions.size()), longest_(longest) {
    const int64_t column = positions.begin % width_, row = positions.begin / width_;
    line_ = {row / height_, row % height_, {column, column}, 0};
  }

  // Null after the last.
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

// A convolution with no groups, which may use only some of a filter's taps and write only some of a result's pixels.
struct Pass {
  Walk walk;
  int64_t outputs;
  Comb tap_rows, tap_columns;        // By the cell of the window.
  Comb result_rows, result_columns;  // By the position of the window.
  bool backward;                     // The filter's input channels are this pass's outputs.

  int64_t result_pixel(int64_t picture, int64_t row, int64_t column) const {
    return (picture * result_rows.total + result_rows[row]) * result_columns.total + result_columns[column];
  }
};

Pass forward_pass(const ConvolutionShape& shape);
// Together they give the gradient of the input: one for each phase of the stride, so that none multiplies by zeros.
std::vector<Pass> backward_passes(const ConvolutionShape& shape);

enum class Method {
  kDirect,    // Windows times the filter, in fp32.
  kPairs,     // The same in bf16, two terms to an instruction.
  kWinograd,  // Tiles of 6x6 inputs, in fp32: 36 products where a 3x3 filter takes 144, and a 5x5 one 100.
};

inline constexpr int kTileSide = 6;

bool suits_winograd(const ConvolutionShape& shape);

// A pass as `points` matrix products, each with a row for each position of `walk` and a column for each output.
// A word holds one float or two bf16 terms.
struct Products {
  Products(const Pass& of, Method by);

  int64_t terms_per_word() const { return method == Method::kPairs ? 2 : 1; }
  int64_t depth_in_words() const { return divide_up(depth, terms_per_word()); }
  // The results along each side that one position gives.
  int64_t side() const { return method == Method::kWinograd ? walk.rows.stride : 1; }

  Pass pass;
  Method method;
  Walk walk;
  int64_t points = 1;
  int64_t depth;
};

}  // namespace cnnbench::cpu
