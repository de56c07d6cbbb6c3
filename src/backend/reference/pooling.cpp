#include <cmath>

#include "backend/reference/ops.h"

namespace cnnbench::reference {
namespace {

// Calls visit(output index, input index, tap) for each input element under each output element's window.
template <class Visit>
void for_each_cell(const Window& window, int64_t channels, Visit visit) {
  for (int64_t n = 0; n < window.batch; ++n) {
    for_each_tap(window, n, [&](int64_t output_pixel, int64_t input_pixel, int64_t tap) {
      for (int64_t c = 0; c < channels; ++c) visit(output_pixel * channels + c, input_pixel * channels + c, tap);
    });
  }
}

std::vector<int> count_cells(const Window& window, int64_t channels) {
  std::vector<int> cells(window.output_pixels() * channels);
  for_each_cell(window, channels, [&](int64_t yi, int64_t, int64_t) { ++cells[yi]; });
  return cells;
}

}  // namespace

void run(const MaxPool& op, Tensors in, Tensors out) {
  const Tensor &x = in[0], &y = out[0], &winners = out[1];
  std::vector<bool> started(y.size());
  for_each_cell(op.window, x.channels(), [&](int64_t yi, int64_t xi, int64_t tap) {
    if (started[yi] && x[xi] <= y[yi]) return;
    if (started[yi] && std::isnan(y[yi])) return;
    started[yi] = true;
    y.set(yi, x[xi]);
    winners.set(yi, tap);
  });
}

void run(const MaxPoolGrad& op, Tensors in, Tensors out) {
  const Tensor &dy = in[0], &winners = in[1];
  std::vector<double> dx(out[0].size());
  for_each_cell(op.window, dy.channels(), [&](int64_t yi, int64_t xi, int64_t tap) {
    if (winners[yi] == tap) dx[xi] += dy[yi];
  });
  out[0].set_all(dx);
}

void run(const AveragePool& op, Tensors in, Tensors out) {
  const Tensor& x = in[0];
  const std::vector<int> cells = count_cells(op.window, x.channels());
  std::vector<double> y(out[0].size());
  for_each_cell(op.window, x.channels(), [&](int64_t yi, int64_t xi, int64_t) { y[yi] += x[xi] / cells[yi]; });
  out[0].set_all(y);
}

void run(const AveragePoolGrad& op, Tensors in, Tensors out) {
  const Tensor& dy = in[0];
  const std::vector<int> cells = count_cells(op.window, dy.channels());
  std::vector<double> dx(out[0].size());
  for_each_cell(op.window, dy.channels(), [&](int64_t yi, int64_t xi, int64_t) { dx[xi] += dy[yi] / cells[yi]; });
  out[0].set_all(dx);
}

}  // namespace cnnbench::reference
