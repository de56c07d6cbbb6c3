#pragma once

// The reference for the element-wise ops.

#include "backend/reference/tensor.h"

namespace cnnbench::reference {

// A NaN fails every comparison, and so passes through.
inline double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::kRelu:
      return x < 0 ? 0 : x;
    case Activation::kRelu6:
      return x < 0 ? 0 : x > 6 ? 6 : x;
    case Activation::kGelu:
      return x * (1 + std::erf(x / std::sqrt(2))) / 2;
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kHardSwish:
      return x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) / 6;
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kHardSigmoid:
      return x <= -3 ? 0 : x >= 3 ? 1 : (x + 3) / 6;
    case Activation::kNone:
      break;
  }
  return x;
}

// `saved` is the activation's input or its output, as its gradient needs. For a clamp, either gives the same result.
inline double activation_gradient(Activation activation, double dy, double saved) {
  switch (activation) {
    case Activation::kRelu:
      return saved <= 0 ? 0 : dy;
    case Activation::kRelu6:
      return saved <= 0 || saved >= 6 ? 0 : dy;
    case Activation::kGelu:
      return dy *
             ((1 + std::erf(saved / std::sqrt(2))) / 2 + saved * std::exp(-saved * saved / 2) / std::sqrt(2 * M_PI));
    case Activation::kSilu:
      return dy * (1 + saved / (1 + std::exp(saved))) / (1 + std::exp(-saved));
    case Activation::kHardSwish:
      return saved <= -3 ? 0 : saved >= 3 ? dy : dy * (2 * saved + 3) / 6;
    case Activation::kSigmoid:
      return dy / (2 + 2 * std::cosh(saved));
    case Activation::kHardSigmoid:
      return saved <= -3 || saved >= 3 ? 0 : dy / 6;
    case Activation::kNone:
      break;
  }
  return dy;
}

inline void run(const Activate& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return activate(op.activation, t[op.kX][i]); });
}

inline void run(const ActivateGrad& op, const Tensors& t) {
  set_each(t[op.kDx], [&](int64_t i) { return activation_gradient(op.activation, t[op.kDy][i], t[op.kSaved][i]); });
}

inline void run(const Add& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return activate(op.activation, t[op.kA][i] + t[op.kB][i]); });
}

inline void run(const BiasAdd& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return t[op.kX][i] + t[op.kBias][i % t[op.kBias].channels()]; });
}

inline void run(const BiasGrad& op, const Tensors& t) {
  std::vector<double> dx = t[op.kDy].values();
  if (op.activation != Activation::kNone) {
    for (int64_t i = 0; i < std::ssize(dx); ++i) dx[i] = activation_gradient(op.activation, dx[i], t[op.kY][i]);
    t[op.kDx].set_all(dx);
  }
  std::vector<double> dbias(t[op.kDbias].size());
  for (size_t i = 0; i < dx.size(); ++i) dbias[i % dbias.size()] += dx[i];
  t[op.kDbias].set_all(dbias);
}

inline void run(const Cast& op, const Tensors& t) {
  const double scale = t.has(op.kScale) ? t[op.kScale][0] : 1;
  set_each(t[op.kY], [&](int64_t i) { return op.divides ? t[op.kX][i] / scale : t[op.kX][i] * scale; });
}

inline void run(const ScalePixels& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return (t[op.kX][i] - op.mean[i % 3]) / op.deviation[i % 3]; });
}

inline void run(const Dropout& op, const Tensors& t) {
  const int64_t size = t[op.kX].size() / t[op.kX].batch();
  for (int64_t n = 0; n < t[op.kX].batch(); ++n) {
    Random draws = op.draws_for(static_cast<int64_t>(t[op.kPosition][0]) + n);
    double factor = 0;
    for (int64_t i = n * size; i < (n + 1) * size; ++i) {
      if (i == n * size || !op.drops_examples) factor = op.next_factor(draws);
      t[op.kY].set(i, t[op.kX][i] * factor);
    }
  }
}

}  // namespace cnnbench::reference
