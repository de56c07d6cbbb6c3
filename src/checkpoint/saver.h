#pragma once

// Decides when a training run saves, and saves.

#include "base/stopwatch.h"
#include "checkpoint/train_dir.h"

namespace cnnbench {

class Saver {
 public:
  Saver(const Config& config, const TrainDir& folder, const Trainer& trainer, Provenance provenance, Position first,
        int64_t last_step);

  bool is_due(int64_t step) const;
  // A failure here is only a notice: the run still holds its progress, and the disk may have room by the next save.
  void save_if_due(Position position);
  // Does nothing if this position is saved already.
  void save(Position position);

 private:
  const Config* config_;
  const TrainDir* folder_;
  const Trainer* trainer_;
  Provenance provenance_;
  Position saved_;
  int64_t previous_step_;
  int64_t last_step_;
  Stopwatch since_attempt_;
};

}  // namespace cnnbench
