#pragma once

// Opens a run's data, and the inputs that make batches of it. A null `source` means synthetic data.

#include <memory>
#include <mutex>

#include "data/loader.h"
#include "run/device.h"

namespace cnnbench {

// A process's replicas share these. Both are null if they are synthetic or not needed.
struct Sources {
  // Any thread may call it, and only the first does the work.
  void open(const Config& config);

  std::unique_ptr<Source> training;
  std::unique_ptr<Source> validation;
  std::vector<float> class_weights;  // It is empty unless the step weighs classes.
  std::once_flag opened;
};

// Synthetic data counts as large as the real set.
int64_t examples_in(const Config& config, const Source* source, Split split);

LoaderOptions loader_options(const Config& config, const Device& device, int64_t batch, int rank = 0);

std::unique_ptr<Input> open_input(const Config& config, const Source* source, const LoaderOptions& options,
                                  Random random);

}  // namespace cnnbench
