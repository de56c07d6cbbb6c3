#pragma once

// Gives pictures their classes with a trained model, on one device.

#include "config/config.h"

namespace cnnbench {

// Returns the number of pictures that could not be decoded.
int64_t classify(const Config& config, const Source& pictures);

}  // namespace cnnbench
