#include "backend/cpu/conv/pass.h"

namespace cnnbench::cpu {
namespace {

StridedRange all_of(int64_t total) { return {0, 1, total}; }

// One phase of the stride along one axis. The input cells phase, phase + stride, and so on, get their gradient from
// every stride-th filter tap, in reverse order.
struct StridePhase {
  StridePhase(const Slide& forward, int64_t phase) {
    const int64_t stride = forward.stride;
    const int64_t first_tap = (phase + forward.before) % stride;
    const int64_t size = divide_up(std::max<int64_t>(forward.size - first_tap, 0), stride);
    slide = {forward.output, divide_up(forward.input - phase, stride), size, 1,
             size - 1 - (phase + forward.before) / stride};
    taps = {first_tap + stride * (size - 1), -stride, forward.size};
    results = {phase, stride, forward.input};
  }

  Slide slide;
  StridedRange taps;
  StridedRange results;
};

Slide tiles_of(const Slide& slide) {
  const int64_t side = kTileSide + 1 - slide.size;
  return {slide.input, divide_up(slide.output, side), kTileSide, side, slide.before};
}

}  // namespace

bool WindowGeometry::is_pixel_by_pixel() const {
  const auto holds = [](const Slide& s) {
    return s.size == 1 && s.stride == 1 && s.before == 0 && s.input == s.output;
  };
  return holds(rows) && holds(columns);
}

Pass forward_pass(const ConvolutionShape& shape) {
  const auto [window, inputs, outputs, groups, dense] = shape.flattened();
  return {{window.batch, window.rows, window.columns, inputs},
          outputs,
          all_of(window.rows.size),
          all_of(window.columns.size),
          all_of(window.rows.output),
          all_of(window.columns.output),
          false};
}

std::vector<Pass> backward_passes(const ConvolutionShape& shape) {
  const auto [window, inputs, outputs, groups, dense] = shape.flattened();
  std::vector<Pass> passes;
  for (int64_t row = 0; row < std::min(window.rows.stride, window.rows.input); ++row) {
    for (int64_t column = 0; column < std::min(window.columns.stride, window.columns.input); ++column) {
      const StridePhase down(window.rows, row), across(window.columns, column);
      passes.push_back({{window.batch, down.slide, across.slide, outputs},
                        inputs,
                        down.taps,
                        across.taps,
                        down.results,
                        across.results,
                        true});
    }
  }
  return passes;
}

bool suits_winograd(const ConvolutionShape& shape) {
  constexpr int64_t kLeastChannels = 8;  // With fewer, the transforms cost more than they save in the GEMMs.
  const Slide& rows = shape.window.rows;
  return !shape.dense && rows.stride == 1 && rows.size == shape.window.columns.size &&
         (rows.size == 3 || rows.size == 5) && shape.inputs >= kLeastChannels;
}

Products::Products(const Pass& of, Method by)
    : pass(of), method(by), windows(of.windows), depth(windows.window_elements()) {
  if (method != Method::kWinograd) return;
  windows.rows = tiles_of(windows.rows);
  windows.columns = tiles_of(windows.columns);
  points = int64_t{kTileSide} * kTileSide;
  depth = windows.channels;
}

}  // namespace cnnbench::cpu
