#pragma once

#include <array>

#include "backend/cpu/conv/pass.h"

namespace cnnbench::cpu {

// Brings what will be needed next into the core's second cache, a little before each tile of a product, so that memory
// and arithmetic work at the same time.
class Prefetcher {
 public:
  // Some channels of a tensor's pixels.
  struct Target {
    Target(const void* data, DType dtype, int64_t all_channels, Range channels)
        : start(static_cast<const char*>(data) + channels.begin * size_of(dtype)),
          pixel_bytes(all_channels * size_of(dtype)),
          bytes(channels.size() * size_of(dtype)) {}

    const char* start;
    int64_t pixel_bytes;
    int64_t bytes;
  };

  void clear() { count_ = next_ = lines_ = 0; }

  // Of `pixels` pixels, `step` apart. What finds no room is left to the hardware.
  void add(const Target& target, int64_t first, int64_t pixels, int64_t step = 1) {
    if (count_ == std::ssize(runs_) || pixels <= 0) return;
    const bool is_dense = step == 1 && target.bytes == target.pixel_bytes;
    const char* start = target.start + first * target.pixel_bytes;
    const int64_t bytes = is_dense ? pixels * target.bytes : target.bytes;
    const int64_t lines = divide_up(reinterpret_cast<uintptr_t>(start) % kLine + bytes, kLine);
    runs_[count_] = {start, lines, is_dense ? 1 : pixels, step * target.pixel_bytes};
    lines_ += lines * runs_[count_++].repeats;
  }

  // The pixels under the windows at some positions.
  void add_windows(const Target& target, const Walk& walk, Range positions) {
    const Slide& across = walk.columns;
    if (walk.is_pixel_by_pixel()) return add(target, positions.begin, positions.size());
    Lines lines(walk, positions);
    while (const Line* line = lines.next()) {
      Range rows = walk.rows.inputs_of(line->row);
      // The line before has brought in the rows that they share.
      if (line->index >= across.output && line->row > 0)
        rows.begin = std::max(rows.begin, walk.rows.inputs_of(line->row - 1).end);
      const int64_t first = across.inputs_of(line->columns.begin).begin;
      const int64_t step = across.size == 1 ? across.stride : 1;
      const int64_t pixels = divide_up(across.inputs_of(line->columns.end - 1).end - first, step);
      for (int64_t row = rows.begin; row < rows.end; ++row)
        add(target, walk.pixel(line->picture, row, first), pixels, step);
    }
  }

  // To be done after so many calls of step().
  void pace(int64_t steps) {
    lines_per_step_ = divide_up(lines_, std::max<int64_t>(steps, 1));
    done_ = 0;
  }

  void step() {
    for (int64_t left = lines_per_step_; left > 0 && next_ < count_;) {
      Run& run = runs_[next_];
      const int64_t end = std::min(run.lines, done_ + left);
      for (int64_t line = done_; line < end; ++line) __builtin_prefetch(run.start + line * kLine, 0, 2);
      left -= end - done_;
      done_ = end;
      if (done_ < run.lines) return;
      done_ = 0;
      run.start += run.stride;
      if (--run.repeats == 0) ++next_;
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  struct Run {
    const char* start;
    int64_t lines;
    int64_t repeats;
    int64_t stride;
  };

  std::array<Run, 256> runs_;
  int64_t count_ = 0;
  int64_t next_ = 0;
  int64_t done_ = 0;  // Lines of the run in hand.
  int64_t lines_ = 0;
  int64_t lines_per_step_ = 0;
};

}  // namespace cnnbench::cpu
