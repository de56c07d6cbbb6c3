#pragma once

// A Prefetcher lists the cache lines that a convolution will need next. Each micro-kernel call prefetches a few of them
// while it computes, so that memory access overlaps with arithmetic.

#include <array>
#include <span>

#include "backend/cpu/conv/pass.h"

namespace cnnbench::cpu {

class Prefetcher {
 public:
  // A range of channels within each pixel of a tensor.
  struct Target {
    Target(const void* data, DType dtype, int64_t all_channels, Range channels)
        : start(static_cast<const char*>(data) + channels.begin * size_of(dtype)),
          pixel_bytes(all_channels * size_of(dtype)),
          bytes(channels.size() * size_of(dtype)) {}

    const char* start;
    int64_t pixel_bytes;
    int64_t bytes;
  };

  void clear() { count_ = next_ = 0; }

  // Adds `pixels` pixels that are `step` apart. Lines that do not fit in the list are left to the hardware prefetcher.
  void add(const Target& target, int64_t first, int64_t pixels, int64_t step = 1) {
    const bool is_dense = step == 1 && target.bytes == target.pixel_bytes;
    const int64_t bytes = is_dense ? pixels * target.bytes : target.bytes;
    const int64_t lines = divide_up(bytes, kLine), stride = step * target.pixel_bytes;
    const char* start = target.start + first * target.pixel_bytes;
    int64_t count = count_;
    for (int64_t run = 0; run < (is_dense ? 1 : pixels); ++run, start += stride) {
      const int64_t fitting = std::min(lines, kCapacity - count);
      for (int64_t line = 0; line < fitting; ++line) lines_[count + line] = start + line * kLine;
      count += fitting;
    }
    count_ = count;
  }

  // Adds the pixels that the windows at these positions cover.
  void add_windows(const Target& target, const WindowGeometry& windows, Range positions) {
    const Slide& across = windows.columns;
    if (windows.is_pixel_by_pixel()) return add(target, positions.begin, positions.size());
    Lines lines(windows, positions);
    while (const Line* line = lines.next()) {
      Range rows = windows.rows.inputs_of(line->row);
      // Skips the input rows that the previous Line has already added.
      if (line->index >= across.output && line->row > 0)
        rows.begin = std::max(rows.begin, windows.rows.inputs_of(line->row - 1).end);
      const int64_t first = across.inputs_of(line->columns.begin).begin;
      const int64_t step = across.size == 1 ? across.stride : 1;
      const int64_t pixels = divide_up(across.inputs_of(line->columns.end - 1).end - first, step);
      for (int64_t row = rows.begin; row < rows.end; ++row)
        add(target, windows.pixel(line->picture, row, first), pixels, step);
    }
  }

  // Spreads the listed cache lines over `tiles` micro-kernel calls. Each call gets a whole number of bursts.
  void pace(int64_t tiles, int64_t burst) {
    for (; count_ % burst != 0; ++count_) lines_[count_] = lines_[count_ - 1];
    lines_per_tile_ = round_up(divide_up(count_, std::max<int64_t>(tiles, 1)), burst);
  }

  // Returns the cache lines that the next micro-kernel call should prefetch.
  std::span<const char* const> take(int64_t most) {
    const int64_t first = next_;
    next_ = std::min(next_ + std::min(lines_per_tile_, most), count_);
    return std::span(lines_).subspan(first, next_ - first);
  }

 private:
  static constexpr int64_t kLine = 64;
  static constexpr int64_t kCapacity = 8192;

  std::array<const char*, kCapacity> lines_;
  int64_t count_ = 0;
  int64_t next_ = 0;
  int64_t lines_per_tile_ = 0;
};

}  // namespace cnnbench::cpu
