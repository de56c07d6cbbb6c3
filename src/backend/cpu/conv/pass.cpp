#include "backend/cpu/conv/pass.h"

#include "backend/cpu/conv/strassen.h"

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

TiledAxis cut_into_pieces(const Slide& slide) {
  constexpr int64_t kMostTaps = 5, kTapsOfLongFilters = 4;
  const int64_t length = divide_up(slide.size, slide.stride);
  const int64_t runs = length > kMostTaps ? divide_up(length, kTapsOfLongFilters) : 1;
  return {divide_up(length, runs), runs * std::min(slide.stride, slide.size), slide.stride};
}

Slide tiles_of(const Slide& slide, const TiledAxis& axis) {
  return {slide.input, divide_up(slide.output, axis.results()), axis.cell(axis.pieces - 1, axis.points() - 1) + 1,
          axis.results() * slide.stride, slide.before};
}

bool suits(Method method, const Pass& pass) {
  const WindowGeometry& windows = pass.windows;
  const int64_t terms = windows.window_elements();
  // Each half must have whole cache lines.
  if (method == Method::kStrassen) return terms > 0 && terms % 32 == 0 && pass.outputs % 32 == 0;
  if (method != Method::kWinograd) return true;
  return terms > 0 && (windows.rows.size > windows.rows.stride || windows.columns.size > windows.columns.stride);
}

}  // namespace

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

Products::Products(const Pass& of, Method by)
    : pass(of), method(suits(by, of) ? by : Method::kDirect), windows(of.windows), depth(windows.window_elements()) {
  if (method == Method::kStrassen) points = strassen::kProducts, depth /= 2;
  if (method != Method::kWinograd) return;
  down = cut_into_pieces(windows.rows);
  across = cut_into_pieces(windows.columns);
  // This keeps the number of compiled transforms small.
  if (down.taps > 1 && across.taps > 1) down.taps = across.taps = std::max(down.taps, across.taps);
  windows.rows = tiles_of(windows.rows, down);
  windows.columns = tiles_of(windows.columns, across);
  points = down.points() * across.points();
  depth = down.pieces * across.pieces * windows.channels;
}

int64_t Products::positions() const { return windows.batch * positions_per_picture(); }

Range Products::windows_at(Range positions) const {
  if (fold() == 1) return positions;
  const int64_t folded = positions_per_picture(), all = windows.rows.output * windows.columns.output;
  const auto first_window = [&](int64_t position) { return position / folded * all + position % folded * fold(); };
  return {first_window(positions.begin), first_window(positions.end)};
}

int64_t Products::cell_of(int64_t piece, int64_t tap) const {
  const int64_t row = down.cell(piece / across.pieces, tap / across.taps), columns = pass.windows.columns.size;
  const int64_t column = across.cell(piece % across.pieces, tap % across.taps);
  return row < pass.windows.rows.size && column < columns ? row * columns + column : -1;
}

bool pays_off(Method method, const std::vector<Pass>& passes) {
  // In smaller GEMMs, the extra additions cost more than the multiplications that they save.
  const bool is_winograd = method == Method::kWinograd;
  const int64_t least_depth = is_winograd ? 8 : 64, least_width = is_winograd ? 1 : 64;
  const double most_share = is_winograd ? 0.8 : 0.9;
  const auto multiplications = [](const Products& p) { return 1.0 * p.points * p.positions() * p.depth * p.width(); };
  double direct = 0, reduced = 0;
  for (const Pass& pass : passes) {
    const Products products(pass, method);
    if (products.method == method && (products.depth < least_depth || products.width() < least_width)) return false;
    direct += multiplications({pass, Method::kDirect});
    reduced += multiplications(products);
  }
  return reduced < most_share * direct;
}

}  // namespace cnnbench::cpu
