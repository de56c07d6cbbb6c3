#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/pack_filter.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

using PanelRow = float[kPanel];

// Reads the weights at one cell of the window, as one row for each input channel of the pass. The last vector of a row
// is padded with zeros.
void read_weights(const Pass& pass, const float* filter, int64_t cell, Range channels, Range panel, PanelRow* rows) {
  const int64_t inputs = pass.windows.channels, outputs = pass.outputs, width = pass.windows.columns.size;
  filter += (pass.tap_rows[cell / width] * pass.tap_columns.total + pass.tap_columns[cell % width]) * inputs * outputs;
  if (!pass.backward) {
    for (int64_t c = channels.begin; c < channels.end; ++c)
      copy_elements(filter + c * outputs + panel.begin, panel.size(), rows[c - channels.begin]);
    return;
  }
  for (int64_t first = panel.begin; first < panel.end; first += kLanes) {
    for_each_vector(channels.begin, channels.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      Vec square[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i)
        square[i] = first + i < panel.end ? load(filter + (first + i) * inputs + c, lanes) : splat(0);
      transpose(square);
      for (size_t i = 0; i < lanes.count; ++i)
        store(square[i], &rows[c - channels.begin + i][first - panel.begin], AllLanes{});
    });
  }
}

// Does the same for a range of the depth. cell_of(index of a run of channels) gives the cell, or -1 for zeros.
void read_terms(const Pass& pass, const float* filter, Range terms, Range panel, PanelRow* rows,
                absl::FunctionRef<int64_t(int64_t)> cell_of = std::identity()) {
  const int64_t channels = pass.windows.channels;
  for (int64_t term = terms.begin; term < terms.end; term += channels - term % channels) {
    const Range some{term % channels, std::min(channels, term % channels + terms.end - term)};
    const int64_t cell = cell_of(term / channels);
    PanelRow* to = rows + (term - terms.begin);
    cell < 0 ? fill_zeros(to[0], some.size() * kPanel) : read_weights(pass, filter, cell, some, panel, to);
  }
}

constexpr int64_t kDirectTerms = 64;  // The number of terms of the depth that one task packs.
constexpr int64_t kWinogradTerms = kLineWords;

void pack_direct(const ForwardTiling& plan, const float* filter, Range terms, Range panel, float* to) {
  alignas(64) PanelRow rows[kDirectTerms + 1];
  const int64_t width = round_up(panel.size(), kLanes);
  read_terms(plan.pass, filter, terms, panel, rows);
  fill_zeros(rows[terms.size()], kPanel);
  const bool pairs = kHasPairs && plan.method == Method::kPairs;
  for (int64_t row = 0; row < terms.size(); row += pairs ? 2 : 1, to += width) {
    for (int64_t c = 0; c < width; c += kLanes) {
      const Vec first = load(&rows[row][c], AllLanes{});
      store(pairs ? pair_up(first, load(&rows[row + 1][c], AllLanes{})) : first, to + c, AllLanes{});
    }
  }
}

void pack_winograd(const ForwardTiling& plan, const float* filter, Range terms, Range panel, float* to) {
  constexpr int64_t kTapStep = (kWinogradTerms + 1) * kPanel;
  alignas(64) PanelRow taps[(kTileSide - 1) * (kTileSide - 1)][kWinogradTerms + 1];
  for (int tap = 0; tap < plan.down.taps * plan.across.taps; ++tap)
    read_terms(plan.pass, filter, terms, panel, taps[tap], [&](int64_t piece) { return plan.cell_of(piece, tap); });
  const int64_t width = round_up(panel.size(), kLanes), step = plan.point_words(width);
  with_matrices(plan, [&]<class Down, class Across>(Down, Across) HWY_ATTR {
    for (int64_t row = 0; row < terms.size(); ++row) {
      for (int64_t c = 0; c < width; c += kLanes) {
        transform<Down::kFromFilter, Across::kFromFilter>(&taps[0][row][c], Across::kToFilter.size() * kTapStep,
                                                          kTapStep, to + row * width + c, step);
      }
    }
  });
}

void pack_strassen(const ForwardTiling& plan, const float* filter, Range terms, Range panel, float* to) {
  alignas(64) PanelRow blocks[4][kDirectTerms + 1];
  for (int block = 0; block < 4; ++block) {
    read_terms(plan.pass, filter, within(half_of({0, 2 * plan.depth}, block / 2), terms),
               half_of(plan.unfolded(panel), block % 2), blocks[block]);
  }
  const int64_t width = panel.size(), step = plan.point_words(width);
  for (int64_t row = 0; row < terms.size(); ++row) {
    for (int64_t c = 0; c < width; c += kLanes) {
      combine<strassen::kFromFilter>(
          [&](int block) CNNBENCH_INLINE { return load(&blocks[block][row][c], AllLanes{}); },
          [=](int point, Vec sum) CNNBENCH_INLINE { store(sum, to + point * step + row * width + c, AllLanes{}); });
    }
  }
}

void pack_all(const ForwardTiling& plan, const float* filter, float* packed) {
  const bool winograd = plan.method == Method::kWinograd;
  const int64_t most = winograd ? kWinogradTerms : kDirectTerms;
  const int64_t pieces = divide_up(plan.depth, most), panels = divide_up(plan.width(), kPanel);
  const auto pack = winograd ? pack_winograd : plan.method == Method::kStrassen ? pack_strassen : pack_direct;
  parallel_for(pieces * panels, [&](Part part) HWY_ATTR {
    for (int64_t item = part.begin; item < part.end; ++item) {
      // This order of tasks reads the filter as sequentially as possible.
      const int64_t term = (plan.pass.backward ? item % pieces : item / panels) * most;
      const int64_t column = (plan.pass.backward ? item / pieces : item % panels) * kPanel;
      const Range terms{term, std::min(term + most, plan.depth)};
      const Range panel{column, std::min(column + kPanel, plan.width())};
      float* to = packed + plan.panel_start(column) + term / plan.terms_per_word() * round_up(panel.size(), kLanes);
      pack(plan, filter, terms, panel, to);
    }
  });
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(pack_all);

void pack_filter(const ForwardTiling& plan, const float* filter, float* packed) {
  HWY_DYNAMIC_DISPATCH(pack_all)(plan, filter, packed);
}

}  // namespace cnnbench::cpu
#endif
