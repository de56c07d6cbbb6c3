#pragma once

// Writes a trained model in the ONNX format, for other runtimes.

#include <string>

#include "checkpoint/checkpoint.h"

namespace cnnbench {

// Returns the checkpoint's model as an ONNX file. Its input is "images" (fp32; any batch, 3, H, W; preprocessed), and
// its output is "logits".
std::string export_onnx(const Checkpoint& checkpoint);

}  // namespace cnnbench
