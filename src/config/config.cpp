#include "config/config.h"

namespace cnnbench {

PlanOptions Config::plan_options() const {
  PlanOptions options{model, network, {}, step};
  if (mode == Mode::kTrain) options.batches[Phase::kTraining] = network.batch;
  if (mode != Mode::kTrain || evaluates()) options.batches[Phase::kInference] = inference_batch();
  return options;
}

}  // namespace cnnbench
