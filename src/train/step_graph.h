#pragma once

#include <string>
#include <vector>

#include "backend/store.h"
#include "models/model.h"

namespace cnnbench {

// The stored tensors of a step, beside those of its Network. Each phase has its own labels, logits and scores.
inline constexpr const char* kLabels = "labels";
inline constexpr const char* kLearningRate = "learning_rate";
inline constexpr const char* kLogits = "logits";
inline constexpr const char* kScores = "scores";  // See SoftmaxLoss.
inline constexpr const char* kL2Loss = "l2_loss";
inline constexpr const char* kUpdates = "updates";  // Made so far, which leaves out the steps that overflowed.
inline constexpr const char* kLossScale = "loss_scale";
inline constexpr const char* kGoodSteps = "good_steps";  // See UpdateLossScale.
// These two hold the StepOptions of the same names, and are stored only where those are not 1.
inline constexpr const char* kBackwardShare = "backward_share";
inline constexpr const char* kGradientDivisor = "gradient_divisor";
inline constexpr const char* kBackwardScale = "backward_scale";  // The loss scale times the share, if there is one.
// Flat arenas, in the order that the backward pass finishes their tensors, so that a bucket of gradients is a slice.
inline constexpr const char* kWeights = "weights";
inline constexpr const char* kGradients = "gradients";
inline constexpr const char* kSlots = "slots";
inline constexpr const char* kCompactGradients = "compact_gradients";  // In fp16, where they travel so.

inline std::string gradient_name(const std::string& parameter) { return parameter + "/gradient"; }
inline std::string slot_name(const std::string& parameter, std::string_view slot) {
  return parameter + "/" + std::string(slot);
}

struct StepOptions {
  Optimizer optimizer;
  float label_smoothing = 0;
  float loss_scale = 1;                   // Where it starts.
  std::optional<int64_t> scale_interval;  // If set, the scale adapts, and a step that overflows makes no update.
  // Replicas only add their gradients. These make a mean of that sum: one before the backward pass, and one in the
  // update.
  float backward_share = 1;
  float gradient_divisor = 1;
};

// Forward pass, loss, backward pass and update. No weight changes before the backward pass is over.
// Adds the arenas and their views to `store`.
Graph training_step(Network network, const StepOptions& options, bool fused, StoreMap& store);

// Forward pass and scores. Fusion also folds batch norm into the convolutions.
Graph inference_step(Network network, bool fused);

}  // namespace cnnbench
