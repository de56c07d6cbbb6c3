#include "backend/reference/ops.h"

namespace cnnbench::reference {
// A NaN fails both comparisons and so passes through, as it must if a diverged run is to show in its loss.
double activate(Activation activation, double x) {
  const Clamp clamp(activation);
  return x < clamp.low ? clamp.low : x > clamp.high ? clamp.high : x;
}

double activation_gradient(Activation activation, double dy, double y) {
  const Clamp clamp(activation);
  return y <= clamp.low || y >= clamp.high ? 0 : dy;
}

void run(const Activate& op, Tensors in, Tensors out) {
  set_each(out[0], [&](int64_t i) { return activate(op.activation, in[0][i]); });
}

void run(const ActivateGrad& op, Tensors in, Tensors out) {
  set_each(out[0], [&](int64_t i) { return activation_gradient(op.activation, in[0][i], in[1][i]); });
}

void run(const Add& op, Tensors in, Tensors out) {
  set_each(out[0], [&](int64_t i) { return activate(op.activation, in[0][i] + in[1][i]); });
}

void run(const BiasAdd& /*op*/, Tensors in, Tensors out) {
  set_each(out[0], [&](int64_t i) { return in[0][i] + in[1][i % in[1].channels()]; });
}

void run(const BiasGrad& op, Tensors in, Tensors out) {
  std::vector<double> dx = in[0].values();
  if (op.activation != Activation::kNone) {
    for (int64_t i = 0; i < std::ssize(dx); ++i) dx[i] = activation_gradient(op.activation, dx[i], in[1][i]);
    out[1].set_all(dx);
  }
  std::vector<double> dbias(out[0].size());
  for (size_t i = 0; i < dx.size(); ++i) dbias[i % dbias.size()] += dx[i];
  out[0].set_all(dbias);
}

void run(const Cast& op, Tensors in, Tensors out) {
  const double scale = in.size() > 1 ? in[1][0] : 1;
  set_each(out[0], [&](int64_t i) { return op.divides ? in[0][i] / scale : in[0][i] * scale; });
}

void run(const ScalePixels& op, Tensors in, Tensors out) {
  set_each(out[0], [&](int64_t i) { return (in[0][i] - op.mean[i % 3]) / op.deviation[i % 3]; });
}

void run(const Dropout& op, Tensors in, Tensors out) {
  const int64_t size = in[0].size() / in[0].batch();
  for (int64_t n = 0; n < in[0].batch(); ++n) {
    Random draws = op.draws_for(static_cast<int64_t>(in[1][0]) + n);
    for (int64_t i = n * size; i < (n + 1) * size; ++i) out[0].set(i, in[0][i] * op.next_factor(draws));
  }
}

}  // namespace cnnbench::reference
