#pragma once

// These sources remove storage from a measurement. Pictures are still decoded every time.

#include <memory>

#include "data/base/source.h"

namespace cnnbench {

// Keeps each example in memory from the first time that it is read.
std::unique_ptr<Source> with_cache(std::unique_ptr<Source> source);

// Returns a source of the same size as `source`, in which every example is its first.
std::unique_ptr<Source> first_example_repeated(std::unique_ptr<Source> source);

}  // namespace cnnbench
