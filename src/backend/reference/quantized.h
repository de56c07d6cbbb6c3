#pragma once

// The reference for int8. It turns the bytes into the numbers that they stand for, and computes with those.

#include "backend/reference/excitation.h"
#include "backend/reference/pooling.h"

namespace cnnbench::reference {

// These convert element i of a tensor.
inline double level_of(double value, const Tensors& t, Levels levels, int64_t i) {
  const int64_t own = i % t[levels.scales].channels();
  const double level = std::nearbyint(value / t[levels.scales][own]) + t[levels.zeros][own];
  return std::fmin(std::fmax(level, 0), 255);
}

inline double value_of(double level, const Tensors& t, Levels levels, int64_t i) {
  const int64_t own = i % t[levels.scales].channels();
  return (level - t[levels.zeros][own]) * t[levels.scales][own];
}

inline void run(const Quantize& op, const Tensors& t) {
  const Tensor& x = t[op.kX];
  set_each(t[op.kY], [&](int64_t i) {
    return level_of(x[i] * (t.has(op.kGate) ? t[op.kGate][index_for_picture(i, x, t[op.kGate])] : 1), t, op.kLevels, i);
  });
}

inline void run(const Dequantize& op, const Tensors& t) {
  set_each(t[op.kY], [&](int64_t i) { return value_of(t[op.kX][i], t, op.kLevels, i); });
}

inline void run(const QuantizedMaxPool& op, const Tensors& t) {
  const Between winners(t[op.kY].type());
  run(MaxPool{op.window}, {t.inputs, {t[op.kY], winners.tensor}});
}

inline void run(const QuantizedConvolution& op, const Tensors& t) {
  const Between x({DType::kF64, op.shape.input_shape()}), sums({DType::kF64, op.shape.output_shape()});
  run(Dequantize{}, {t.inputs, {x.tensor}});
  run(Convolution{op.shape}, {{x.tensor, t[op.kFilter]}, {sums.tensor}});
  set_each(t[op.kY], [&](int64_t i) {
    const int64_t channel = i % op.shape.outputs;
    double y = sums.tensor[i] * t[op.kFilterScales][channel] + (op.bias ? t[op.kBias][channel] : 0);
    if (op.rounds_sum) y = value_of(level_of(y, t, op.sum_levels(), i), t, op.sum_levels(), i);
    if (op.residual == op.kFloats) y += t[op.residual_input()][i];
    if (op.residual == op.kBytes) y += value_of(t[op.residual_input()][i], t, op.residual_levels(), i);
    y = activate(op.activation, y);
    return op.quantizes ? level_of(y, t, op.result_levels(), i) : y;
  });
}

}  // namespace cnnbench::reference
