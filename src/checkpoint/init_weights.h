#pragma once

// Starts a run from the weights in a file.

#include <functional>

#include "config/config.h"
#include "step/trainer.h"

namespace cnnbench {

// Checks the file of --init_weights against the model, and returns a function that loads it into an initialised
// Trainer. The file is one of our checkpoints or, for a torchvision model, a state dictionary of torchvision or timm.
// If its classes differ, training keeps its new last layer and says so, and evaluation is refused.
std::function<void(Trainer&)> open_init_weights(const Config& config, const std::vector<Parameter>& parameters);

// If the run starts from a state dictionary, returns its number of classes, which is 0 if it has no last layer. Only
// the header is read. What is wrong with a file is reported when it is opened.
std::optional<int64_t> classes_of_torch_weights(const Config& config);

}  // namespace cnnbench
