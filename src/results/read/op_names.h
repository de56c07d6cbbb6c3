#pragma once

#include <string>
#include <string_view>

namespace cnnbench {

inline constexpr const char* kOtherOps = "element-wise and other";

// What a TensorFlow or PyTorch op does, in terms that both share: "convolution backward", "batch norm", ...
std::string class_of_op(std::string_view op);

// Without what marks oneDNN's version of a TensorFlow op, so that both pair: _MklNativeConv2D is Conv2D.
std::string plain_op_name(std::string_view op);

// The block of one of our layers. Fusion moves work between neighbouring layers, but mostly within a block.
std::string block_of_layer(std::string_view layer);

}  // namespace cnnbench
