#pragma once

// The geometry of a window that slides over a picture, for convolutions and pooling.

#include <algorithm>
#include <cstdint>

#include "base/tensor_type.h"

namespace cnnbench {

enum class Padding {
  kValid,      // No padding.
  kSame,       // The least padding that gives ceil(input / stride) outputs. An odd cell goes at the end.
  kSymmetric,  // Pads (size - 1) / 2 before, for any input size, as PyTorch and tf_cnn_benchmarks' SAME_RESNET do.
};

// How a window slides along one axis.
struct Slide {
  int64_t input;
  int64_t output;
  int64_t size;
  int64_t stride;
  int64_t before;  // The padding before the input.

  // The padding after the input that the last position reaches. Negative where it stops short of the end.
  constexpr int64_t after() const { return start(output - 1) + size - input; }
  // True if position i is exactly cell i.
  constexpr bool is_cell_by_cell() const { return size == 1 && stride == 1 && before == 0 && input == output; }
  // The first input cell under the window at an output position. Negative within the padding.
  constexpr int64_t start(int64_t position) const { return position * stride - before; }

  struct Range {
    int64_t begin;
    int64_t end;
    constexpr int64_t size() const { return end - begin; }
  };
  // The real input cells under the window at an output position.
  constexpr Range inputs_of(int64_t position) const {
    return {std::max<int64_t>(start(position), 0), std::min(start(position) + size, input)};
  }
  // The output positions whose windows cover an input cell.
  constexpr Range outputs_of(int64_t cell) const {
    const int64_t first = divide_up(std::max<int64_t>(cell + before - size + 1, 0), stride);
    return {first, std::min((cell + before) / stride + 1, output)};
  }
};

struct Extent {
  Extent(int64_t side) : height(side), width(side) {}
  Extent(int64_t rows, int64_t columns) : height(rows), width(columns) {}
  int64_t height;
  int64_t width;
};

// A window that slides over each picture of an N, H, W, C tensor.
struct Window {
  Window(const TensorType& input, Extent size, int64_t stride, Padding padding);
  // Both slides must have the same stride, and each position must cover some of the picture.
  Window(int64_t pictures, Slide down, Slide across) : batch(pictures), rows(down), columns(across) {}

  Shape input_shape(int64_t channels) const { return {batch, rows.input, columns.input, channels}; }
  Shape output_shape(int64_t channels) const { return {batch, rows.output, columns.output, channels}; }
  int64_t taps() const { return rows.size * columns.size; }
  // True if it has one position, which is exactly the whole picture.
  bool is_global() const {
    const auto covers = [](const Slide& s) { return s.output == 1 && s.before == 0 && s.size == s.input; };
    return covers(rows) && covers(columns);
  }
  int64_t output_pixels() const { return batch * rows.output * columns.output; }

  int64_t batch;
  Slide rows;
  Slide columns;
};

}  // namespace cnnbench
