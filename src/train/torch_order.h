#pragma once

#include <vector>

#include "base/tensor_type.h"

// PyTorch and ONNX keep weights as out, in[, H, W], where we have [H, W, ]in, out. `shape` is always ours.
namespace cnnbench {

Shape torch_shape(const Shape& shape);
std::vector<float> to_torch_order(const std::vector<float>& ours, const Shape& shape);
std::vector<float> from_torch_order(const std::vector<float>& theirs, const Shape& shape);

}  // namespace cnnbench
