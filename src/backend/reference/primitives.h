#pragma once

// The reference for the ops that others decompose into.

#include <cmath>

#include "backend/reference/tensor.h"

namespace cnnbench::reference {

// Returns the element of `part` that is broadcast to element i of `whole`.
inline int64_t broadcast_index(int64_t i, const Tensor& whole, const Tensor& part) {
  return i / whole.channels() % part.rows() * part.channels() + i % part.channels();
}

inline void run(const Unary& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return op(t[op.kX][i]); });
}

inline void run(const Binary& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return op(t[op.kA][i], t[op.kB][broadcast_index(i, t[op.kA], t[op.kB])]); });
}

inline void run(const Softmax& op, const Tensors& t) {
  std::vector<double> values = t[op.kX].values();
  for (int64_t row = 0, columns = t[op.kX].channels(); row < t[op.kX].rows(); ++row) {
    const std::span own = std::span(values).subspan(row * columns, columns);
    const double largest = std::ranges::max(own);
    double sum = 0;
    for (double& value : own) sum += value = std::exp(value - largest);
    for (double& value : own) value /= sum;
  }
  t[op.kY].set_all(values);
}

inline void run(const Transpose& op, const Tensors& t) {
  const Shape steps = op.steps_in(t[op.kX].type().shape), &shape = t[op.kY].type().shape;
  set_each(t[op.kY], [&](int64_t rest) {
    int64_t index = 0;
    for (int64_t axis = std::ssize(shape) - 1; axis >= 0; rest /= shape[axis--])
      index += rest % shape[axis] * steps[axis];
    return t[op.kX][index];
  });
}

inline void run(const Repeat& op, const Tensors& t) {
  const int64_t channels = t[op.kX].channels();
  set_each(t[op.kY], [&](int64_t i) { return t[op.kX][i / channels / op.times * channels + i % channels]; });
}

inline void run(const Reduce& op, const Tensors& t) {
  const Tensor &x = t[op.kX], &y = t[op.kY];
  const bool is_sum = op.function == Reduce::Function::kSum;
  std::vector<double> results(y.size(), is_sum ? 0 : -INFINITY);
  for (int64_t i = 0; i < x.size(); ++i) {
    double& result = results[broadcast_index(i, x, y)];
    result = is_sum ? result + x[i] : std::max(result, x[i]);
  }
  y.set_all(results);
}

inline void run(const BatchedProduct& op, const Tensors& t) {
  for (int64_t matrix = 0; matrix < op.pictures * op.heads; ++matrix) {
    const int64_t n = matrix / op.heads, h = matrix % op.heads;
    for (int64_t row = 0; row < op.y.rows; ++row) {
      for (int64_t column = 0; column < op.y.columns; ++column) {
        double sum = 0;
        for (int64_t k = 0; k < op.a.columns; ++k)
          sum += t[op.kA][op.a.index(n, h, row, k)] * t[op.kB][op.b.index(n, h, k, column)];
        t[op.kY].set(op.y.index(n, h, row, column), sum);
      }
    }
  }
}

inline void run(const Select& op, const Tensors& t) {
  t[op.kY].set_all(t[t[op.kCondition][0] != 0 ? op.kA : op.kB].values());
}

}  // namespace cnnbench::reference
