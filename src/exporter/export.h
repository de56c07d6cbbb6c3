#pragma once

// Writes a trained model in the ONNX format, for other runtimes.

#include <map>
#include <string>

#include "models/network.h"

namespace cnnbench {

// Returns an inference network as an ONNX file. Each of its parameters must have its values, unless it is fixed. The
// file's input is "images" (fp32; any batch, 3, H, W; preprocessed), and its output is "logits" (fp32). What lies
// between them is in fp32, fp16 or int8, as in the network.
std::string export_onnx(Network network, const std::string& name, const std::map<std::string, std::string>& metadata);

}  // namespace cnnbench
