#pragma once

// The names of a step's stored tensors, beside those of its Network. Each phase has its own labels, logits and scores.

#include <string>

namespace cnnbench {

inline constexpr const char* kLabels = "labels";
inline constexpr const char* kLearningRates = "learning_rates";  // The backbone's, and then the last layer's.
inline constexpr const char* kClassWeights = "class_weights";
inline constexpr const char* kLogits = "logits";
inline constexpr const char* kScores = "scores";  // See SoftmaxLoss.
inline constexpr const char* kL2Loss = "l2_loss";
inline constexpr const char* kUpdates = "updates";  // It counts the steps so far, except those that overflowed.
inline constexpr const char* kLossScale = "loss_scale";
inline constexpr const char* kGoodSteps = "good_steps";  // See UpdateLossScale.

// These two hold the StepOptions of the same names, and are stored only where those are not 1.
inline constexpr const char* kBackwardShare = "backward_share";
inline constexpr const char* kGradientDivisor = "gradient_divisor";

// Flat arenas, in the order that the backward pass finishes their tensors, so that a bucket of gradients is a slice.
inline constexpr const char* kWeights = "weights";
inline constexpr const char* kGradients = "gradients";
inline constexpr const char* kSlots = "slots";
inline constexpr const char* kCompactGradients = "compact_gradients";  // It exists if gradients travel in fp16.

// These exist if a step has several parts.
inline constexpr const char* kGradientSum = "gradient_sum";
inline std::string of_part(const std::string& name, int64_t part) { return name + "/part_" + std::to_string(part); }

// These exist if the weights are averaged. Each parameter that changes has an average, and so does kWeights.
inline constexpr const char* kAverageDecay = "average_decay";
inline std::string average_name(const std::string& name) { return name + "/average"; }

inline std::string gradient_name(const std::string& parameter) { return parameter + "/gradient"; }
inline std::string slot_name(const std::string& parameter, std::string_view slot) {
  return parameter + "/" + std::string(slot);
}

}  // namespace cnnbench
