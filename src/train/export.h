#pragma once

#include <string>

#include "train/checkpoint.h"

namespace cnnbench {

// The checkpoint's model as an ONNX file, from "images" (fp32; any batch, 3, H, W; preprocessed) to "logits".
std::string export_onnx(const Checkpoint& checkpoint);

}  // namespace cnnbench
