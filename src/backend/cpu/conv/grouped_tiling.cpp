#include "backend/cpu/conv/grouped_tiling.h"

#include <limits>

namespace cnnbench::cpu {

GroupedTiling::GroupedTiling(const ConvolutionShape& shape, bool backward, int64_t panel_width, int64_t vector_lanes,
                             int threads)
    : passes(backward ? backward_passes(shape) : std::vector{forward_pass(shape)}),
      panel(panel_width),
      lanes(vector_lanes),
      group_inputs(windows().channels / shape.groups),
      group_outputs(outputs() / shape.groups),
      is_depthwise(group_inputs == 1 && group_outputs == 1 && windows().columns.stride <= 2),
      reach{INT32_MAX, INT32_MIN},
      left(0) {
  for (int64_t first = 0; first < outputs() && !is_depthwise; first += lanes) {
    const int64_t groups = (std::min(first + lanes, outputs()) - 1) / group_outputs - first / group_outputs + 1;
    depth = std::max(depth, groups * group_inputs);
  }

  const Slide &rows = windows().rows, &columns = windows().columns;
  int64_t right = columns.input;
  for (const Pass& pass : passes) {
    const Slide &down = pass.windows.rows, &across = pass.windows.columns;
    reach = {std::min(reach.begin, -down.before), std::max(reach.end, down.size - down.before)};
    left = std::max(left, across.before);
    // Whole tiles reach past the last position, and in a filter gradient past the last tap.
    right = std::max(
        right, across.start(round_up(across.output, kSlidingColumns) - 1) + round_up(across.size, kSlidingColumns));
    window = {std::max(window.height, down.size), std::max(window.width, across.size)};
  }
  constexpr int64_t kLeastPixels = 56;  // With fewer, the epilogue spends its time on each channel's totals.
  band_rows = std::min(divide_up(kLeastPixels, columns.output), rows.output);
  ring_rows = std::clamp<int64_t>(rows_of({0, band_rows}).size(), 1, rows.input);
  ring_columns = left + right;

  double least = std::numeric_limits<double>::infinity();
  const int64_t line_count = windows().batch * rows.output;
  for (int64_t parts = 1; parts <= std::min<int64_t>(threads, divide_up(outputs(), panel)); ++parts) {
    const Partition down{line_count, 1, std::min(threads / parts, line_count)}, across{outputs(), panel, parts};
    // Short runs of channels waste memory bandwidth, and each range of rows packs some rows of its neighbours.
    const double cost = (down.largest() + 1.0) * (across.largest() + kLineWords);
    if (cost < least) least = cost, lines = down, channels = across;
  }

  constexpr int64_t kRingWords = 48 << 10;  // The ring should stay in the L2 cache.
  const int64_t most = std::max(kRingWords / (ring_rows * ring_columns) / panel * panel, panel);
  block = Partition{channels.largest(), panel, divide_up(channels.largest(), most)}.largest();
  slab = is_depthwise ? panel : padded_words((divide_up(block, group_outputs) + 1) * group_inputs + depth);
}

int64_t GroupedTiling::filter_words() const {
  int64_t words = 0;
  for (const Pass& pass : passes) words += divide_up(outputs(), panel) * panel_words(pass);
  return words;
}

}  // namespace cnnbench::cpu
