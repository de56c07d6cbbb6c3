#pragma once

// A checkpoint stores the flags that define its task. A run that only evaluates or infers takes those that it was not
// given from there, and any run tells the user where its own differ.

#include "checkpoint/checkpoint.h"
#include "cli/flags.h"
#include "config/config.h"

namespace cnnbench {

// Reads only the header. Returns null if the file is no checkpoint; what is wrong with it is reported when it is
// loaded.
std::unique_ptr<Checkpoint> as_checkpoint(const std::filesystem::path& file);

// Reads the header of the checkpoint that the run will load. Returns null if there is none.
std::unique_ptr<Checkpoint> checkpoint_to_load(const Flags& flags);

// Gives the model, the image size, the preprocessing and the classes, and says so. It gives the validation split and
// its seed only for the pictures that were split, as another folder is a test set of its own. A run that trains
// takes only the flags that a config.json supplies.
// If the checkpoint holds its model's graph and --model names no file that exists, it also sets the config's model.
void take_flags_from_checkpoint(Flags& flags, Config& config);

// Sets the config's task_settings and notice_changes, from its settings.
void watch_task_flags(Config& config);

// For an evaluator that polls, and may start before training has saved anything. Returns whether it had to wait.
bool wait_for_first_checkpoint(const Config& config);

// Those of the checkpoint that the run will load. Empty if there is none.
std::vector<std::string> trained_class_names(const Flags& flags);

}  // namespace cnnbench
