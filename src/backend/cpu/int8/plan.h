#pragma once

// Plans our int8 convolutions: the method, the threads' shares, and the layout of the packed filter. All methods give
// the exact integer sums, so they give the same bits.

#include "backend/cpu/conv/tiling.h"
#include "ops/quantized.h"

namespace cnnbench::cpu {

enum class Int8Method {
  kBytes,      // Multiplies four bytes in each lane. Without VNNI, it needs a narrow filter.
  kHalves,     // Widens to 16 bits, and multiplies two of those in each lane.
  kWinograd,   // F(4x4, 3x3) in 16 bits. See winograd-inl.h.
  kDepthwise,  // Slides along rows in fp32, which holds sums of so few terms exactly.
};

struct Int8Plan {
  static constexpr int64_t kPoints = int64_t{kTileSide} * kTileSide;

  // `panel_width` is the width of the instruction set's register tile.
  Int8Plan(const ConvolutionShape& convolution, Int8Method by, int64_t panel_width, int threads);

  bool is_winograd() const { return method == Int8Method::kWinograd; }
  int64_t panel() const { return columns.grain; }
  int64_t threads() const { return rows.parts * columns.parts; }
  int64_t terms_per_word() const { return method == Int8Method::kBytes ? 4 : method == Int8Method::kDepthwise ? 1 : 2; }
  // A panel of results reads `span` input channels from this one on. Its weights for other groups' channels are zeros.
  int64_t first_source(int64_t channel) const {
    return std::min(channel / (shape.outputs / shape.groups) * (shape.inputs / shape.groups), shape.inputs - span);
  }

  // The packed filter starts with the sum of each output's weights. Then comes [panel][word of depth][column], or for
  // Winograd [panel][chunk][point][word of depth][column].
  int64_t panel_words() const { return (is_winograd() ? kPoints : 1) * depth_words * panel(); }
  int64_t panel_start(int64_t channel) const {
    return round_up(shape.outputs, panel()) + channel / panel() * panel_words();
  }
  int64_t filter_words() const { return panel_start(round_up(shape.outputs, panel())); }
  void pack_filter(const int8_t* filter, int32_t* packed) const;

  // A thread's scratch space holds its packed inputs, and then its sums.
  int64_t row_words() const { return padded_words(depth_words); }
  int64_t point_words() const { return padded_words(block_rows * row_words()); }
  int64_t input_words() const;
  int64_t sums_words() const { return padded_words(block_rows * panel()); }
  int64_t thread_words() const { return input_words() + (is_winograd() ? kPoints + 16 : 1) * sums_words(); }

  ConvolutionShape shape;
  Int8Method method;
  WindowGeometry windows;  // For Winograd, these are the tiles.
  int64_t span = 1;
  int64_t depth_words;
  Partition chunks;   // Winograd goes through the words of the depth in these parts.
  Partition rows;     // The positions. For a depthwise convolution, the rows of positions.
  Partition columns;  // The output channels.
  int64_t block_rows;
};

}  // namespace cnnbench::cpu
