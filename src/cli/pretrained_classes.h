#pragma once

// Pretrained weights have their own order of classes. To evaluate them, each class folder needs the right output.

#include "cli/flags.h"
#include "config/config.h"

namespace cnnbench {

// Returns the name of each output, or nothing if they are not known. A bare file with 1,000 outputs is ImageNet's.
std::vector<std::string> pretrained_class_names(const Config& config);

// If the run evaluates or times PyTorch weights whose classes are known, this gives `data` one class for each output
// and returns true. An evaluation of folders with other names is refused, unless --num_classes is given.
bool take_pretrained_classes(const Flags& flags, const Config& config, DataSet& data);

}  // namespace cnnbench
