// The depthwise int8 convolution. convolution.cpp includes this once for each instruction set.
//
// It takes a patch of pixels that fits in the first cache, one panel of channels at a time. It turns the bytes into
// floats once, and slides the filter over those.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// The results of one patch.
struct Patch {
  int64_t picture;
  Range rows;
  Range columns;
};

// Writes the inputs of a patch less their zero, and the padding around them, as [row][column][channel].
template <class Lanes>
HWY_INLINE void widen_patch(const Int8Plan& plan, const Int8Operands& operands, const Patch& patch, int64_t channel,
                            Lanes lanes, float* to) {
  constexpr int kVectors = std::is_same_v<Lanes, AllLanes> ? kTileVectors : 1;
  const WindowGeometry windows = plan.windows;
  const int64_t top = windows.rows.start(patch.rows.begin), left = windows.columns.start(patch.columns.begin);
  const int64_t bottom = windows.rows.start(patch.rows.end - 1) + windows.rows.size;
  const int64_t right =
      windows.columns.start(patch.columns.begin + round_up(patch.columns.size(), kSlidingColumns) - 1) +
      windows.columns.size;
  const int64_t row_step = plan.patch_width() * kPanel;
  const uint8_t* const x = operands.x + channel;
  Vec zeros[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) zeros[v] = zeros_of(operands.x_levels, channel + v * kLanes, lanes);

  for (int64_t row = top; row < bottom; ++row, to += row_step) {
    int64_t column = left;
    float* place = to;
    const auto write_until = [&](int64_t end, auto value_of) CNNBENCH_INLINE {
      for (; column < end; ++column, place += kPanel) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) store(value_of(v), place + v * kLanes, AllLanes{});
      }
    };
    const auto padding = [](int) CNNBENCH_INLINE { return splat(0); };
    if (row >= 0 && row < windows.rows.input) {
      const uint8_t* from = x + windows.pixel(patch.picture, row, 0) * windows.channels;
      write_until(0, padding);
      write_until(std::min(right, windows.columns.input), [&](int v) CNNBENCH_INLINE {
        return load(from + column * windows.channels + v * kLanes, lanes) - zeros[v];
      });
    }
    write_until(right, padding);
  }
}

void convolve_patch(const Int8Plan& plan, const Int8Operands& operands, const Patch& patch, Range columns,
                    std::span<const int64_t> taps, float* inputs) {
  const Slide &down = plan.windows.rows, &across = plan.windows.columns;
  const auto tile =
      across.stride == 1 ? depthwise_tile<kSlidingColumns, 1, false> : depthwise_tile<kSlidingColumns, 2, false>;
  const int64_t row_step = down.stride * plan.patch_width() * kPanel;
  float* const sums = inputs + plan.input_words();
  const auto* filter = reinterpret_cast<const float*>(operands.packed_filter + plan.panel_start(columns.begin));
  for (int64_t first = columns.begin; first < columns.end; first += kPanel, filter += taps.size() * kPanel) {
    const Range panel{first, std::min(first + kPanel, columns.end)};
    if (panel.size() == kPanel) {
      widen_patch(plan, operands, patch, first, AllLanes{}, inputs);
    } else {
      for (int64_t c = first; c < first + kPanel; c += kLanes) {
        const FirstLanes lanes{static_cast<size_t>(std::clamp<int64_t>(panel.end - c, 0, kLanes))};
        widen_patch(plan, operands, patch, std::min(c, panel.end), lanes, inputs + c - first);
      }
    }
    for (int64_t row = 0; row < patch.rows.size(); ++row) {
      for (int64_t column = 0; column < patch.columns.size(); column += kSlidingColumns) {
        tile({inputs + row * row_step + column * across.stride * kPanel, taps, filter},
             sums + (row * Int8Plan::kPatchSide + column) * kPanel);
      }
    }
    Int8Epilogue(plan, operands, panel)
        .finish({.sums = sums,
                 .first_pixel = (patch.picture * down.output + patch.rows.begin) * across.output + patch.columns.begin,
                 .columns = patch.columns.size(),
                 .rows = patch.rows.size(),
                 .row_step = Int8Plan::kPatchSide});
  }
}

void convolve_depthwise(const Int8Plan& plan, const Int8Operands& operands, Range lines, Range columns,
                        int32_t* scratch) {
  const Slide &down = plan.windows.rows, &across = plan.windows.columns;
  std::array<int64_t, kMostDepthwiseTaps> offsets;
  const std::span taps = std::span(offsets).first(down.size * across.size);
  for (int64_t tap = 0; tap < std::ssize(taps); ++tap)
    taps[tap] = (tap / across.size * plan.patch_width() + tap % across.size) * kPanel;
  for (int64_t line = lines.begin; line < lines.end;) {
    const int64_t row = line % down.output, rows = std::min({plan.patch_rows(), down.output - row, lines.end - line});
    for (int64_t column = 0; column < across.output; column += Int8Plan::kPatchSide) {
      const Patch patch{
          line / down.output, {row, row + rows}, {column, std::min(column + Int8Plan::kPatchSide, across.output)}};
      convolve_patch(plan, operands, patch, columns, taps, reinterpret_cast<float*>(scratch));
    }
    line += rows;
  }
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
