#pragma once

#include "cli/flags.h"
#include "train/config.h"

// A run that only evaluates or infers takes the settings that it was not given from its checkpoint.
namespace cnnbench {

// Gives the model, the image size, the preprocessing and the classes, and says so. It gives the validation split and
// its seed only for the pictures that were split, as another folder is a test set of its own.
void take_flags_from_checkpoint(Flags& flags);

// For an evaluator that polls, and may start before training has saved anything. Returns whether it had to wait.
bool wait_for_first_checkpoint(const Config& config);

// Those of the checkpoint that the run will load. Empty if there is none.
std::vector<std::string> trained_class_names(const Flags& flags);

}  // namespace cnnbench
