#pragma once

#include <memory>

#include "data/source.h"

// Sources that take storage out of a measurement. Pictures are still decoded every time.
namespace cnnbench {

// Keeps each example in memory from the first time that it is read.
std::unique_ptr<Source> with_cache(std::unique_ptr<Source> source);

// As many examples as `source`, all of which are its first.
std::unique_ptr<Source> first_example_repeated(std::unique_ptr<Source> source);

}  // namespace cnnbench
