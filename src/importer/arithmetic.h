#pragma once

// Arithmetic on imported tensors, with NumPy's broadcasting. Constants are computed at once. For the rest, it takes one
// of our layers' ops where the layout suits it, and else primitives in fp32.

#include "importer/selection.h"

namespace cnnbench::importer {

// These work only on constants. The second needs both to be known now.
Tensor map_constant(const Tensor& x, Kind kind, const std::function<double(double)>& function);
Tensor combine_constants(const Tensor& a, const Tensor& b, Kind kind,
                         const std::function<double(double, double)>& function);

Tensor apply(const Unary& op, const Tensor& x);
Tensor apply(Activation activation, const Tensor& x);
inline Tensor pow(const Tensor& x, double power) { return apply({Unary::Function::kPower, power}, x); }
inline Tensor clip(const Tensor& x, double low, double high) { return apply({Unary::Function::kClip, low, high}, x); }
inline Tensor exp(const Tensor& x) { return apply({Unary::Function::kExp}, x); }
inline Tensor log(const Tensor& x) { return apply({Unary::Function::kLog}, x); }
inline Tensor tanh(const Tensor& x) { return apply({Unary::Function::kTanh}, x); }
inline Tensor operator+(const Tensor& x, double shift) { return apply({Unary::Function::kLinear, 1, shift}, x); }
inline Tensor operator*(double factor, const Tensor& x) { return apply({Unary::Function::kLinear, factor}, x); }
inline Tensor operator-(const Tensor& x) { return -1 * x; }
Tensor erf(const Tensor& x);

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor max(const Tensor& a, const Tensor& b);
inline Tensor operator-(const Tensor& a, const Tensor& b) { return a + -b; }
Tensor operator/(const Tensor& a, const Tensor& b);

// These leave each of the axes with the length 1.
Tensor mean(const Tensor& x, const Shape& axes);
Tensor sum(const Tensor& x, const Shape& axes);
Tensor largest(const Tensor& x, const Shape& axes);
Tensor reduce_constant(const Tensor& x, const Shape& axes, double start, double (*function)(double, double));

Tensor softmax(const Tensor& x, int64_t axis);
// Returns (x - mean) / sqrt(variance + epsilon).
Tensor normalise(const Tensor& x, const Shape& axes, double epsilon);

}  // namespace cnnbench::importer
