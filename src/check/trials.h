#pragma once

// Lists every op with inputs that suit it, and compares a back end's kernels with the reference on them.

#include "check/evaluate.h"

namespace cnnbench {

struct Trial {
  std::string name;
  Graph graph;
  Tensors inputs;
  double tolerance;          // It is a fraction of each result's largest element.
  bool is_optional = false;  // It is one fused op, which a back end need not offer.
};

// Allows a few roundings of the type, which is enough for sums of some hundred products.
double tolerance_for(DType dtype);

struct TrialOptions {
  DType dtype;
  bool fused = true;
  bool on_gpu = false;
  bool tf32 = false;
};
std::vector<Trial> kernel_trials(const TrialOptions& options);

// Whether the trial is optional, and the back end has no kernel that it can make for it.
bool is_skipped(const Backend& backend, const Trial& trial);

// Returns the fault in the default kernels, launched or replayed, or in any other candidate. Returns nullopt if all are
// correct, or if the trial is skipped.
std::optional<std::string> fault_in(Backend& backend, const Trial& trial);

// logits, labels, scale -> scores, dlogits
Graph loss_graph(DType dtype, int64_t batch, int64_t classes, float smoothing = 0);
// weights, gradients, slots, rate, updates, scale, good -> the same, and l2. The scale doubles after two good steps.
Graph update_graph(const ApplyGradients& update, int64_t size);
// moving_mean, moving_variance, mean, variance -> the first two
Graph statistics_graph(const UpdateMovingStatistics& update, int64_t channels);
// A convolution with a bias and a batch norm, which fold; then a batch norm that follows no convolution.
Graph inference_graph(DType dtype, bool fused);

}  // namespace cnnbench
