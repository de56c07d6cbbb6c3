#pragma once

#include "backend/check/evaluate.h"

// Every op with inputs that suit it, and the comparison of a back end's kernels with the reference on them.
namespace cnnbench {

struct Trial {
  std::string name;
  Graph graph;
  Tensors inputs;
  double tolerance;          // As a share of each result's largest element.
  bool is_optional = false;  // It is one fused op, which a back end need not offer.
};

// A few roundings of the type, which sums of some hundred products stay within.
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

// What is wrong with the default kernels, launched or replayed, or with any other candidate. Nothing if all are right,
// or if the trial is skipped.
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
