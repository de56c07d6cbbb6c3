#pragma once

// Converts weights between our layout, [H, W, ]in, out, and the layout of PyTorch and ONNX, out, in[, H, W]. `shape` is
// always in our layout.

#include <vector>

#include "base/tensor_type.h"

namespace cnnbench {

Shape torch_shape(const Shape& shape);
std::vector<float> to_torch_order(const std::vector<float>& ours, const Shape& shape);
std::vector<float> from_torch_order(const std::vector<float>& theirs, const Shape& shape);

}  // namespace cnnbench
