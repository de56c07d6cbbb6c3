#pragma once

// Picks, repeats and joins the elements of tensors along any axis. Our Slice and Concat work only on the last axis, so
// each tensor is viewed with all that follows the axis as its channels.

#include "importer/tensor.h"

namespace cnnbench::importer {

inline constexpr int64_t kZero = -(int64_t{1} << 48);  // As an index or an offset, it stands for a zero.

// Each element of the result is the one of x at the sum of its offsets, of which there is one list for each loop.
Tensor gather_constant(const Tensor& x, const Shape& shape, const std::vector<Shape>& offsets);
std::vector<Shape> offsets_of(const Shape& lengths, const Shape& steps);

// Returns the slices of x at these places along an axis.
Tensor take(const Tensor& x, int64_t axis, const Shape& indexes);
// Returns first, first + step, and so on.
Shape sequence(int64_t first, int64_t count, int64_t step = 1);
// A negative amount cuts the tensor.
Tensor pad_with_zeros(const Tensor& x, int64_t axis, int64_t before, int64_t after);

// These follow NumPy's rules.
Shape broadcast(const Shape& a, const Shape& b);
Tensor with_rank(const Tensor& x, int64_t rank);
Tensor expand(const Tensor& x, const Shape& shape);

// Gives a tensor the hidden axis.
Tensor for_each_picture(const Tensor& x);
Tensor concatenate(std::vector<Tensor> parts, int64_t axis);

}  // namespace cnnbench::importer
