#include <algorithm>
#include <cmath>

#include "backend/reference/ops.h"

namespace cnnbench::reference {
namespace {

// Each element's sum with its neighbours within Lrn::kRadius channels.
std::vector<double> sum_neighbours(const std::vector<double>& values, int64_t channels) {
  std::vector<double> sums(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t c = i % channels;
    for (int64_t k = std::max<int64_t>(c - Lrn::kRadius, 0); k < std::min(c + Lrn::kRadius + 1, channels); ++k) {
      sums[i] += values[i - c + k];
    }
  }
  return sums;
}

// What Lrn raises to a power and divides by.
std::vector<double> lrn_bases(const Tensor& x) {
  std::vector<double> squares = x.values();
  for (double& value : squares) value *= value;
  std::vector<double> bases = sum_neighbours(squares, x.channels());
  for (double& base : bases) base = 1 + Lrn::kAlpha * base;
  return bases;
}

}  // namespace

void run(const Concat& op, Tensors in, Tensors out) {
  std::vector<double> y(out[0].size());
  int64_t first = op.zeros_before;
  for (const Tensor& part : in) {
    for (int64_t i = 0, size = part.size(); i < size; ++i) {
      y[i / part.channels() * out[0].channels() + first + i % part.channels()] = part[i];
    }
    first += part.channels();
  }
  out[0].set_all(y);
}

void run(const Slice& op, Tensors in, Tensors out) {
  set_each(out[0], [&](int64_t i) { return in[0][i / op.count * in[0].channels() + op.first + i % op.count]; });
}

void run(const Lrn& /*op*/, Tensors in, Tensors out) {
  const std::vector<double> bases = lrn_bases(in[0]);
  set_each(out[0], [&](int64_t i) { return in[0][i] / std::pow(bases[i], Lrn::kPower); });
}

// An input reaches its own output directly, and its neighbours' through their bases.
void run(const LrnGrad& /*op*/, Tensors in, Tensors out) {
  const Tensor &dy = in[0], &x = in[1];
  const std::vector<double> bases = lrn_bases(x);
  std::vector<double> dbases(bases.size());
  for (int64_t i = 0; i < std::ssize(bases); ++i)
    dbases[i] = -Lrn::kPower * dy[i] * x[i] / std::pow(bases[i], Lrn::kPower + 1);
  const std::vector<double> sums = sum_neighbours(dbases, x.channels());
  set_each(out[0],
           [&](int64_t i) { return dy[i] / std::pow(bases[i], Lrn::kPower) + 2 * Lrn::kAlpha * x[i] * sums[i]; });
}

}  // namespace cnnbench::reference
