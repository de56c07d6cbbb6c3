#pragma once

#include <string>
#include <vector>

#include "backend/store.h"
#include "models/model.h"

namespace cnnbench {

// The stored tensors of a step, beside kImages and each parameter under its own name.
inline constexpr const char* kLabels = "labels";
inline constexpr const char* kLearningRate = "learning_rate";
inline constexpr const char* kLogits = "logits";
inline constexpr const char* kScores = "scores";  // See SoftmaxLoss.
inline constexpr const char* kL2Loss = "l2_loss";
// Flat arenas, in the order that the backward pass finishes their tensors, so that a bucket of gradients is a slice.
inline constexpr const char* kWeights = "weights";
inline constexpr const char* kGradients = "gradients";
inline constexpr const char* kSlots = "slots";

inline std::string gradient_name(const std::string& parameter) { return parameter + "/gradient"; }
inline std::string slot_name(const std::string& parameter, std::string_view slot) {
  return parameter + "/" + std::string(slot);
}

struct StepGraph {
  Graph graph;
  std::vector<Parameter> parameters;
  StoreMap store;  // Holds the arenas and their views. Compiling the graph adds the rest.
};

// Forward pass, loss, backward pass and update. No weight changes before the backward pass is over.
StepGraph training_step(Network network, const Optimizer& optimizer, bool fused);

}  // namespace cnnbench
