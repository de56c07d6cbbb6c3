#pragma once

// Compiles a model's forward pass into a whole step, by a list of passes over its graph.

#include "backend/program.h"
#include "models/model.h"
#include "step/stored_names.h"

namespace cnnbench {

struct StepOptions {
  Optimizer optimizer;
  float label_smoothing = 0;
  bool weighs_classes = false;  // If true, the loss of training reads kClassWeights.
  bool averages = false;        // If true, training keeps a moving average of the parameters, and inference uses that.
  float loss_scale = 1;         // The initial loss scale.
  std::optional<int64_t> scale_interval;  // If set, the scale adapts, and a step that overflows makes no update.

  // A step adds up the gradients of so many batches. They act as more replicas do, but one after the other.
  int64_t parts = 1;
  bool repeats_images = false;  // If true, each part is fed its images only once.

  bool exchanges = false;   // The gradients are added up over replicas.
  bool is_compact = false;  // If true, the gradients are sent in fp16.
  // These turn that sum into a mean. The first applies before the backward pass, and the second in the update.
  float backward_share = 1;
  float gradient_divisor = 1;

  bool recomputes = false;  // See recomputation.h.
};

// For training, the step is the forward pass, loss, backward pass, exchange and update. No weight changes before the
// backward pass is over. For inference, it is the forward pass and the scores.
// It leaves the step's graph in `network`, and adds its stored tensors to `store`.
Program compile_step(Network& network, Phase phase, const StepOptions& options, const Backend& backend,
                     const KernelChoices& choices, StoreMap& store);

}  // namespace cnnbench
