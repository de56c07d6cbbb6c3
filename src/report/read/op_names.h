#pragma once

// Maps the op names of TensorFlow, PyTorch and cnnbench to common terms.

#include <string>
#include <string_view>

namespace cnnbench {

inline constexpr const char* kOtherOps = "element-wise and other";

// Returns the class of a TensorFlow or PyTorch op, such as "convolution backward" or "batch norm".
std::string class_of_op(std::string_view op);

// Removes the marks of oneDNN's version of a TensorFlow op, so that the two pair: _MklNativeConv2D becomes Conv2D.
std::string plain_op_name(std::string_view op);

// Returns the block that one of our layers belongs to. Fusion moves work between neighbouring layers, but mostly within
// a block.
std::string block_of_layer(std::string_view layer);

}  // namespace cnnbench
