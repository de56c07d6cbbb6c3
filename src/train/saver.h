#pragma once

#include "base/stopwatch.h"
#include "train/train_dir.h"

namespace cnnbench {

// Decides when a training run saves, and saves.
class Saver {
 public:
  Saver(const Config& config, const TrainDir& folder, const Trainer& trainer, TunedKernels kernels, Position resumed);

  // A failure here is only a notice: the run still holds its progress, and the disk may have room by the next save.
  void save_if_due(Position position);
  // Does nothing if this step is saved already.
  void save(Position position);

 private:
  const Config* config_;
  const TrainDir* folder_;
  const Trainer* trainer_;
  TunedKernels kernels_;
  int64_t saved_step_;
  int64_t last_step_;
  Stopwatch since_attempt_;
};

}  // namespace cnnbench
