#pragma once

#include <memory>

#include "data/loader.h"
#include "train/config.h"

// A run's batches. A null `source` means synthetic data.
namespace cnnbench {

// Synthetic data counts as large as the real set.
int64_t examples_in(const Config& config, const Source* source, Split split);

LoaderOptions loader_options(const Config& config, Backend& backend, int64_t batch);

std::unique_ptr<Input> open_input(const Config& config, const Source* source, const LoaderOptions& options,
                                  Random random);

}  // namespace cnnbench
