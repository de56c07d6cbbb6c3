#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/pack_filter.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/winograd-inl.h"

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

constexpr int64_t kDirectTerms = 64;  // The number of terms of the depth that one task packs.
constexpr int64_t kWinogradTerms = kLanes;

void pack_direct(const ForwardTiling& plan, const float* filter, Range terms, Range panel, float* to) {
  alignas(64) PanelRow rows[kDirectTerms + 1];
  const int64_t channels = plan.windows.channels, width = round_up(panel.size(), kLanes);
  for (int64_t term = terms.begin; term < terms.end; term += channels - term % channels) {
    const Range some{term % channels, std::min(channels, term % channels + terms.end - term)};
    read_weights(plan.pass, filter, term / channels, some, panel, rows + (term - terms.begin));
  }
  fill_zeros(rows[terms.size()], kPanel);
  const bool pairs = kHasPairs && plan.method == Method::kPairs;
  for (int64_t row = 0; row < terms.size(); row += pairs ? 2 : 1, to += width) {
    for (int64_t c = 0; c < width; c += kLanes) {
      const Vec first = load(&rows[row][c], AllLanes{});
      store(pairs ? pair_up(first, load(&rows[row + 1][c], AllLanes{})) : first, to + c, AllLanes{});
    }
  }
}

void pack_winograd(const ForwardTiling& plan, const float* filter, Range channels, Range panel, float* to) {
  with_matrices(plan.side(), [&]<class M>(M) HWY_ATTR {
    constexpr int64_t kCellStep = (kWinogradTerms + 1) * kPanel;
    alignas(64) PanelRow cells[M::kTaps * M::kTaps][kWinogradTerms + 1];
    for (int cell = 0; cell < M::kTaps * M::kTaps; ++cell)
      read_weights(plan.pass, filter, cell, channels, panel, cells[cell]);
    const int64_t width = round_up(panel.size(), kLanes);
    for (int64_t row = 0; row < channels.size(); ++row) {
      for (int64_t c = 0; c < width; c += kLanes) {
        transform<M::kFromFilter>(&cells[0][row][c], M::kTaps * kCellStep, kCellStep, to + row * width + c,
                                  plan.point_words(width));
      }
    }
  });
}

void pack_all(const ForwardTiling& plan, const float* filter, float* packed) {
  const bool winograd = plan.method == Method::kWinograd;
  const int64_t most = winograd ? kWinogradTerms : kDirectTerms;
  const int64_t pieces = divide_up(plan.depth, most), panels = divide_up(plan.pass.outputs, kPanel);
  parallel_for(pieces * panels, [&](Part part) HWY_ATTR {
    for (int64_t item = part.begin; item < part.end; ++item) {
      // This order of tasks reads the filter as sequentially as possible.
      const int64_t term = (plan.pass.backward ? item % pieces : item / panels) * most;
      const int64_t column = (plan.pass.backward ? item / pieces : item % panels) * kPanel;
      const Range terms{term, std::min(term + most, plan.depth)};
      const Range panel{column, std::min(column + kPanel, plan.pass.outputs)};
      float* to = packed + plan.panel_start(column) + term / plan.terms_per_word() * round_up(panel.size(), kLanes);
      winograd ? pack_winograd(plan, filter, terms, panel, to) : pack_direct(plan, filter, terms, panel, to);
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
