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
  set_each(t[op.kY], [&](int64_t i) {
    const double x = t[op.kX][i];
    const std::array results{op.a * x + op.b, std::pow(x, op.a),
                             x < op.a   ? op.a
                             : x > op.b ? op.b
                                        : x,
                             std::exp(x), std::log(x)};
    return results.at(static_cast<size_t>(op.function));
  });
}

inline void run(const Binary& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) {
    const double a = t[op.kA][i], b = t[op.kB][broadcast_index(i, t[op.kA], t[op.kB])];
    return std::array{a + b, a - b, a * b, a / b, a == b ? 1.0 : 0, a > b ? 1.0 : 0}.at(
        static_cast<size_t>(op.function));
  });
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
