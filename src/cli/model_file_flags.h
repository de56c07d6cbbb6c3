#pragma once

// --model may name an ONNX file. If cnnbench wrote it, its metadata supplies the preprocessing and the class names.

#include "checkpoint/checkpoint.h"
#include "cli/flags.h"

namespace cnnbench {

// Whether the flags give one source of trained weights.
bool names_trained_model(const Flags& flags);

// Returns the model whose graph a checkpoint holds.
std::shared_ptr<const Model> model_in(const Checkpoint& checkpoint);

// Sets the config's model if --model names a file, unless a checkpoint has set it already.
void configure_model_file(Flags& flags, Config& config);

// Sets the config's init_class_names, if --class_names is given.
void configure_class_names(const Flags& flags, Config& config);

}  // namespace cnnbench
