#pragma once

#include "train/config.h"

namespace cnnbench {

// One run from start to end, with its log and record. All that can be refused is refused before the log begins.
void run(const Config& config);

}  // namespace cnnbench
