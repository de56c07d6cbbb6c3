#pragma once

// The reference for the ops that work across channels.

#include <algorithm>
#include <cmath>

#include "backend/reference/tensor.h"

namespace cnnbench::reference {

// Each element's sum with its neighbours within Lrn::kRadius channels.
inline std::vector<double> sum_neighbours(const std::vector<double>& values, int64_t channels) {
  std::vector<double> sums(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t c = i % channels;
    for (int64_t k = std::max<int64_t>(c - Lrn::kRadius, 0); k < std::min(c + Lrn::kRadius + 1, channels); ++k) {
      sums[i] += values[i - c + k];
    }
  }
  return sums;
}

// Returns the bases of the power that Lrn divides by.
inline std::vector<double> lrn_bases(const Tensor& x) {
  std::vector<double> squares = x.values();
  for (double& value : squares) value *= value;
  std::vector<double> bases = sum_neighbours(squares, x.channels());
  for (double& base : bases) base = 1 + Lrn::kAlpha * base;
  return bases;
}

inline void run(const Concat& op, const Tensors& t) {
  std::vector<double> y(t[op.kY].size());
  int64_t first = op.zeros_before;
  for (const Tensor& part : t.inputs) {
    for (int64_t i = 0, size = part.size(); i < size; ++i) {
      y[i / part.channels() * t[op.kY].channels() + first + i % part.channels()] = part[i];
    }
    first += part.channels();
  }
  t[op.kY].set_all(y);
}

inline void run(const Slice& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return t[op.kX][i / op.count * t[op.kX].channels() + op.first + i % op.count]; });
}

inline void run(const Lrn& op, const Tensors& t) {
  const std::vector<double> bases = lrn_bases(t[op.kX]);
  set_each(t[op.kY], [&](int64_t i) { return t[op.kX][i] / std::pow(bases[i], Lrn::kPower); });
}

// An input affects its own output directly, and its neighbours' outputs through their bases.
inline void run(const LrnGrad& op, const Tensors& t) {
  const Tensor &dy = t[op.kDy], &x = t[op.kX];
  const std::vector<double> bases = lrn_bases(x);
  std::vector<double> dbases(bases.size());
  for (int64_t i = 0; i < std::ssize(bases); ++i)
    dbases[i] = -Lrn::kPower * dy[i] * x[i] / std::pow(bases[i], Lrn::kPower + 1);
  const std::vector<double> sums = sum_neighbours(dbases, x.channels());
  set_each(t[op.kDx],
           [&](int64_t i) { return dy[i] / std::pow(bases[i], Lrn::kPower) + 2 * Lrn::kAlpha * x[i] * sums[i]; });
}

}  // namespace cnnbench::reference
