#pragma once

// The reference for convolutions.

#include "backend/reference/elementwise.h"
#include "base/parallel.h"

namespace cnnbench::reference {

// All three passes walk the same products x[xi] * filter[fi + k] -> y[yi + k], where k counts the outputs of a group.
// This calls visit(xi, fi, yi) for those of picture n whose input channel is in [first, last).
template <class Visit>
void for_each_product(const ConvolutionShape& shape, int64_t n, int64_t first, int64_t last, Visit visit) {
  const int64_t group_inputs = shape.inputs / shape.groups;
  const int64_t group_outputs = shape.outputs / shape.groups;
  for_each_tap(shape.window, n, [&](int64_t output_pixel, int64_t input_pixel, int64_t tap) {
    for (int64_t c = first; c < last; ++c) {
      const int64_t first_output = c / group_inputs * group_outputs;
      visit(input_pixel * shape.inputs + c, (tap * group_inputs + c % group_inputs) * shape.outputs + first_output,
            output_pixel * shape.outputs + first_output);
    }
  });
}

inline void run(const Convolution& op, const Tensors& t) {
  const ConvolutionShape& shape = op.shape;
  const int64_t width = shape.outputs / shape.groups;
  const std::vector<double> x = t[op.kX].values();
  const std::vector<double> filter = t[op.kFilter].values();
  std::vector<double> y(t[op.kY].size());
  parallel_for_each(shape.window.batch, [&](int64_t n, int) {
    for_each_product(shape, n, 0, shape.inputs, [&](int64_t xi, int64_t fi, int64_t yi) {
      for (int64_t k = 0; k < width; ++k) y[yi + k] += x[xi] * filter[fi + k];
    });
  });
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    t[op.kY].set(i, activate(op.activation, y[i] + (op.bias ? t[op.kBias][i % shape.outputs] : 0)));
  }
}

inline void run(const ConvolutionGradInput& op, const Tensors& t) {
  const ConvolutionShape& shape = op.shape;
  const int64_t width = shape.outputs / shape.groups;
  const std::vector<double> dy = t[op.kDy].values();
  const std::vector<double> filter = t[op.kFilter].values();
  std::vector<double> dx(t[op.kDx].size());
  parallel_for_each(shape.window.batch, [&](int64_t n, int) {
    for_each_product(shape, n, 0, shape.inputs, [&](int64_t xi, int64_t fi, int64_t yi) {
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t k = 0; k < width; ++k) sum += dy[yi + k] * filter[fi + k];
      dx[xi] += sum;
    });
  });
  t[op.kDx].set_all(dx);
}

inline void run(const ConvolutionGradFilter& op, const Tensors& t) {
  const ConvolutionShape& shape = op.shape;
  const int64_t width = shape.outputs / shape.groups;
  const std::vector<double> x = t[op.kX].values();
  const std::vector<double> dy = t[op.kDy].values();
  std::vector<double> dfilter(t[op.kDfilter].size());
  parallel_for(shape.inputs, [&](Part channels) {
    for (int64_t n = 0; n < shape.window.batch; ++n) {
      for_each_product(shape, n, channels.begin, channels.end, [&](int64_t xi, int64_t fi, int64_t yi) {
        for (int64_t k = 0; k < width; ++k) dfilter[fi + k] += x[xi] * dy[yi + k];
      });
    }
  });
  t[op.kDfilter].set_all(dfilter);
}

}  // namespace cnnbench::reference
