#pragma once

// The reference for pooling.

#include <cmath>

#include "backend/reference/tensor.h"

namespace cnnbench::reference {

// Calls visit(output index, input index, tap) for each input element under each output element's window.
template <class Visit>
void for_each_cell(const Window& window, int64_t channels, Visit visit) {
  for (int64_t n = 0; n < window.batch; ++n) {
    for_each_tap(window, n, [&](int64_t output_pixel, int64_t input_pixel, int64_t tap) {
      for (int64_t c = 0; c < channels; ++c) visit(output_pixel * channels + c, input_pixel * channels + c, tap);
    });
  }
}

inline std::vector<int> count_cells(const Window& window, int64_t channels) {
  std::vector<int> cells(window.output_pixels() * channels);
  for_each_cell(window, channels, [&](int64_t yi, int64_t, int64_t) { ++cells[yi]; });
  return cells;
}

inline void run(const MaxPool& op, const Tensors& t) {
  const Tensor &x = t[op.kX], &y = t[op.kY], &winners = t[op.kWinners];
  std::vector<bool> started(y.size());
  for_each_cell(op.window, x.channels(), [&](int64_t yi, int64_t xi, int64_t tap) {
    if (started[yi] && x[xi] <= y[yi]) return;
    if (started[yi] && std::isnan(y[yi])) return;
    started[yi] = true;
    y.set(yi, x[xi]);
    winners.set(yi, tap);
  });
}

inline void run(const MaxPoolGrad& op, const Tensors& t) {
  const Tensor &dy = t[op.kDy], &winners = t[op.kWinners];
  std::vector<double> dx(t[op.kDx].size());
  for_each_cell(op.window, dy.channels(), [&](int64_t yi, int64_t xi, int64_t tap) {
    if (winners[yi] == tap) dx[xi] += dy[yi];
  });
  t[op.kDx].set_all(dx);
}

inline void run(const AveragePool& op, const Tensors& t) {
  const Tensor& x = t[op.kX];
  const std::vector<int> cells = count_cells(op.window, x.channels());
  std::vector<double> y(t[op.kY].size());
  for_each_cell(op.window, x.channels(), [&](int64_t yi, int64_t xi, int64_t) { y[yi] += x[xi] / cells[yi]; });
  t[op.kY].set_all(y);
}

inline void run(const AveragePoolGrad& op, const Tensors& t) {
  const Tensor& dy = t[op.kDy];
  const std::vector<int> cells = count_cells(op.window, dy.channels());
  std::vector<double> dx(t[op.kDx].size());
  for_each_cell(op.window, dy.channels(), [&](int64_t yi, int64_t xi, int64_t) { dx[xi] += dy[yi] / cells[yi]; });
  t[op.kDx].set_all(dx);
}

}  // namespace cnnbench::reference
