#pragma once

// Starts a run from the weights in a file.

#include <functional>

#include "checkpoint/checkpoint.h"

namespace cnnbench {

// Checks the file of --init_weights against the model, and returns a function that loads it into an initialised
// Trainer. The file is one of our checkpoints or, for a torchvision model, a state dictionary of torchvision or timm.
// If its classes differ, training keeps its new last layer and says so, and evaluation is refused.
std::function<void(Trainer&)> open_init_weights(const Config& config, const std::vector<Parameter>& parameters);

// The weights of a run that only infers: its best checkpoint, or else those of --init_weights, or else none.
struct TrainedWeights {
  TrainedWeights(const Config& config, const std::vector<Parameter>& parameters);

  std::shared_ptr<Checkpoint> checkpoint;
  std::function<void(Trainer&)> load = [](Trainer&) {};
};

// If the run starts from a state dictionary or an ONNX file, returns its number of classes, or 0 with no last layer.
// Only the header is read. What is wrong with a file is reported when it is opened.
std::optional<int64_t> classes_of_foreign_weights(const Config& config);

}  // namespace cnnbench
