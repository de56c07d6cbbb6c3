#pragma once

// Runs a network whose parameters have their values, on pictures that are in the host's memory.

#include "step/trainer.h"

namespace cnnbench {

class Inference {
 public:
  // The back end must be the CPU's. Without tuning, it runs the default kernels, so its results do not depend on any
  // timing.
  Inference(Network network, Backend& backend, bool tunes = false);

  int64_t batch() const { return batch_; }
  // Runs one batch, and returns the seconds that this took. If there are too few pictures, the others stay as they
  // were.
  double run(std::span<const float> pictures);
  // Returns a stored fp32 value, which lasts until the next run.
  std::span<const float> view(const std::string& name) const;
  std::span<const float> logits() const { return view(in_phase(Phase::kInference, kLogits)); }
  // Runs any number of pictures.
  std::vector<float> logits_for(std::span<const float> pictures);

 private:
  int64_t batch_;
  int64_t values_per_picture_;
  Trainer trainer_;
};

}  // namespace cnnbench
