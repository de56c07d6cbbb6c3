// The depthwise int8 convolution. convolution.cpp includes this once for each instruction set.
//
// It goes along a row of results with one vector of channels. Each column of bytes is turned into floats once, and is
// added to all windows that cover it. Those windows' sums and a 3x3 filter fit in the registers.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// One vector of channels along a row of results. Weights and sums are kPanel floats apart.
struct ResultRow {
  const uint8_t* x;  // The picture's first pixel.
  const float* weights;
  Vec zeros;
  int64_t row;
  Range columns;
  float* sums;
  // Each result prefetches its share of the next patch's inputs and results.
  const uint8_t* next_inputs;
  const uint8_t* next_results;
};

// Serves any window, and reads no byte outside `lanes`.
HWY_NOINLINE void sum_each_window(const WindowGeometry& windows, const ResultRow& own, FirstLanes lanes) {
  const Slide &down = windows.rows, &across = windows.columns;
  const Range rows = down.inputs_of(own.row);
  for (int64_t result = own.columns.begin; result < own.columns.end; ++result) {
    const Range columns = across.inputs_of(result);
    Vec sum = splat(0);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const int64_t tap = (row - down.start(own.row)) * across.size + column - across.start(result);
        sum = hn::MulAdd(load(own.x + windows.pixel(0, row, column) * windows.channels, lanes) - own.zeros,
                         load(own.weights + tap * kPanel, AllLanes{}), sum);
      }
    }
    store(sum, own.sums + (result - own.columns.begin) * kPanel, AllLanes{});
  }
}

// Each sum starts with the term for the zero of x. A row of padding gets weights of 0, and a column of it that zero.
template <int kSide, int kStride>
HWY_NOINLINE void slide_along_row(const WindowGeometry& windows, const ResultRow& own) {
  constexpr int kOpen = (kSide + kStride - 1) / kStride;  // The number of windows that cover a column.
  const int64_t channels = windows.channels, width = windows.columns.input;
  const uint8_t* rows[kSide];
  Vec weights[kSide][kSide], start = splat(0);
#pragma GCC unroll 7
  for (int u = 0; u < kSide; ++u) {
    const int64_t row = windows.rows.start(own.row) + u, nearest = std::clamp<int64_t>(row, 0, windows.rows.input - 1);
    rows[u] = own.x + nearest * width * channels;
    Vec total = splat(0);
#pragma GCC unroll 7
    for (int v = 0; v < kSide; ++v) {
      weights[u][v] = row == nearest ? load(own.weights + (u * kSide + v) * kPanel, AllLanes{}) : splat(0);
      total += weights[u][v];
    }
    start = hn::NegMulAdd(total, own.zeros, start);
  }

  Vec open[kOpen];
#pragma GCC unroll 7
  for (Vec& sum : open) sum = start;
  float* const sums = own.sums;
  int64_t column = windows.columns.start(own.columns.begin);
  const uint8_t *const next_inputs = own.next_inputs, *const next_results = own.next_results;
  for (int64_t done = 1 - kOpen, count = own.columns.size(); done < count; ++done) {
    __builtin_prefetch(next_inputs + done * kStride * kStride * kLanes, 0, 2);
    __builtin_prefetch(next_results + done * kLanes, 0, 2);
#pragma GCC unroll 2
    for (int phase = 0; phase < kStride; ++phase, ++column) {
      const auto add_column = [&](auto value_in) CNNBENCH_INLINE {
#pragma GCC unroll 7
        for (int u = 0; u < kSide; ++u) {
          const Vec x = value_in(u);
#pragma GCC unroll 7
          for (int age = 0; age * kStride + phase < kSide; ++age)
            open[age] = hn::MulAdd(x, weights[u][age * kStride + phase], open[age]);
        }
      };
      if (HWY_LIKELY(column >= 0 && column < width)) {
        add_column([&](int u) CNNBENCH_INLINE { return load(rows[u] + column * channels, AllLanes{}); });
      } else {
        add_column([&](int) CNNBENCH_INLINE { return own.zeros; });
      }
    }
    store(open[kOpen - 1], sums + std::max<int64_t>(done, 0) * kPanel, AllLanes{});
#pragma GCC unroll 7
    for (int age = kOpen - 1; age > 0; --age) open[age] = open[age - 1];
    open[0] = start;
  }
}

// Returns null if the window has no fast form.
auto slider_for(const WindowGeometry& windows) -> void (*)(const WindowGeometry&, const ResultRow&) {
  const int64_t side = windows.rows.size == windows.columns.size ? windows.rows.size : 0;
  if (windows.columns.stride == 1)
    return side == 3   ? slide_along_row<3, 1>
           : side == 5 ? slide_along_row<5, 1>
           : side == 7 ? slide_along_row<7, 1>
                       : nullptr;
  return side == 3 ? slide_along_row<3, 2> : side == 5 ? slide_along_row<5, 2> : nullptr;
}

void convolve_patch(const Int8Plan& plan, const Int8Operands& operands, int64_t picture, Range rows, Range columns,
                    Range channels, float* sums) {
  const WindowGeometry& windows = plan.windows;
  const auto slide = slider_for(windows);
  const uint8_t* const x = operands.x + windows.pixel(picture, 0, 0) * windows.channels;
  // A whole vector of the last channels would reach past the end of x, but only in its last rows.
  const int64_t rows_after =
      windows.rows.input * (windows.batch - picture) - windows.rows.start(rows.end - 1) - windows.rows.size;
  const bool has_room = rows_after * windows.columns.input * windows.channels >= kLanes;
  const int64_t pixels = rows.size() * columns.size(), stride = windows.columns.stride;
  const int64_t first_pixel = (picture * windows.rows.output + rows.begin) * windows.columns.output + columns.begin;
  ResultRow own{
      .columns = columns,
      .next_inputs = x + windows.pixel(0, windows.rows.start(rows.end - 1) + windows.rows.size, 0) * windows.channels,
      .next_results = static_cast<const uint8_t*>(operands.result) + (first_pixel + pixels) * windows.channels};
  for (int64_t first = channels.begin; first < channels.end; first += kPanel) {
    const Range panel{first, std::min(first + kPanel, channels.end)};
    const auto* filter = reinterpret_cast<const float*>(operands.packed_filter + plan.panel_start(first));
    for_each_vector(panel.begin, panel.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      own.x = x + c, own.weights = filter + c - first, own.sums = sums + c - first;
      own.zeros = zeros_of(operands.x_levels, c, lanes);
      const bool slides = slide != nullptr && (has_room || lanes.count == kLanes);
      for (own.row = rows.begin; own.row < rows.end; ++own.row) {
        slides ? slide(windows, own) : sum_each_window(windows, own, {lanes.count});
        own.sums += columns.size() * kPanel;
        own.next_inputs += columns.size() * stride * stride * kLanes;
        own.next_results += columns.size() * kLanes;
      }
    });
    Int8Epilogue(plan, operands, panel).finish({sums, first_pixel, pixels});
  }
}

// A patch is some whole rows, or a part of one row. So its results are consecutive pixels.
void convolve_depthwise(const Int8Plan& plan, const Int8Operands& operands, Range lines, Range channels,
                        int32_t* scratch) {
  const int64_t height = plan.windows.rows.output, width = plan.windows.columns.output, pixels = plan.block_rows;
  for (int64_t line = lines.begin; line < lines.end;) {
    const int64_t row = line % height,
                  rows = std::min({std::max<int64_t>(pixels / width, 1), height - row, lines.end - line});
    for (int64_t column = 0; column < width; column += pixels) {
      convolve_patch(plan, operands, line / height, {row, row + rows}, {column, std::min(column + pixels, width)},
                     channels, reinterpret_cast<float*>(scratch));
    }
    line += rows;
  }
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
