#pragma once

// Writes a trained model in the ONNX format, for other runtimes.

#include <string>

#include "checkpoint/checkpoint.h"

namespace cnnbench {

// Returns the checkpoint's model as an ONNX file. Its input is "images" (fp32; any batch, 3, H, W; preprocessed), and
// its output is "logits" (fp32). `dtype` is fp32 or fp16, and is the type of all that lies between them.
std::string export_onnx(const Checkpoint& checkpoint, DType dtype);

}  // namespace cnnbench
