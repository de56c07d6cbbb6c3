#pragma once

// Converts weights between our layout, [H, W, ]in, out, and the layout of PyTorch and ONNX, out, in[, H, W]. `shape` is
// always in our layout.

#include <optional>
#include <vector>

#include "base/tensor_type.h"

namespace cnnbench {

Shape torch_shape(const Shape& shape);
std::vector<float> to_torch_order(const std::vector<float>& ours, const Shape& shape);
std::vector<float> from_torch_order(const std::vector<float>& theirs, const Shape& shape);

// Returns the shape to give from_torch_order, to load a tensor of the shape `theirs` into one of `shape`, or nothing if
// it does not fit. A linear layer fits a 1x1 filter, a filter that covers its whole input fits a dense layer, and any
// tensor fits a vector of as many elements.
std::optional<Shape> shape_to_load(const Shape& theirs, const Shape& shape);

}  // namespace cnnbench
