#pragma once

// Writes the predictions for each batch as they come, so that no memory grows with the number of pictures.

#include "base/file.h"
#include "comm/team.h"
#include "config/config.h"
#include "data/input.h"
#include "results/predictions.h"

namespace cnnbench {

// All members of the team must call add(), and only the first writes. With no file in the config, it prints the lines.
class PredictionWriter {
 public:
  PredictionWriter(const Config& config, const Source& source, Team& team);

  // `logits` has a row for each example of the batch.
  void add(const Batch& batch, std::span<const float> logits);
  // The file appears only now.
  void finish();

 private:
  const Source* source_;
  Team* team_;
  PredictionFormat format_;
  std::optional<AtomicFile> file_;
};

}  // namespace cnnbench
