#pragma once

// A Network is a model built for one batch size, element type and phase. It holds the forward graph and the parameters.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "graph/graph.h"

namespace cnnbench {

inline constexpr const char* kLastLayer = "logits";

struct Parameter {
  enum class Role {
    kWeight,     // Trained, under weight decay: kernels and biases.
    kNormScale,  // Trained, with no decay: the gamma and beta of norms, layer scales and embeddings.
    kStatistic,  // Batch norm's moving mean and variance.
    kFixed,      // Keeps its starting value, and is not saved. One is the gamma of a batch norm that has no scale.
  };
  // Each element starts as mean + deviation * z, where z is a standard normal number that is redrawn if |z| > 2.
  struct Start {
    float mean = 0;
    float deviation = 0;
  };

  std::string name;  // For example "conv2/block1/a/kernel". Checkpoints store it, so it must not change.
  Shape shape;
  Role role;
  Start start;
  Value value;
  bool is_frozen = false;                      // This run loads and saves it, but does not change it.
  std::function<std::vector<float>()> values;  // If set, it starts with these, whatever `start` says.

  bool changes() const { return role != Role::kFixed && !is_frozen; }
  bool is_trained() const { return changes() && role != Role::kStatistic; }
  bool is_moving_statistic() const { return changes() && role == Role::kStatistic; }
  bool is_in_last_layer() const { return name.starts_with(kLastLayer); }
};

// Inference uses batch norm's moving statistics and no dropout, and its parameters are constants.
enum class Phase { kTraining, kInference };

struct NetworkOptions {
  int64_t batch;
  int64_t image_size;
  int64_t classes;
  DType dtype = DType::kF32;  // The type of the activations.
  Phase phase = Phase::kTraining;
  std::optional<Random> dropout;          // If empty, dropout is disabled.
  std::optional<ScalePixels> from_bytes;  // If set, the images arrive as bytes rather than as normalised fp32.
  float drop_path = 0;  // The chance that an example skips the last residual branch. It is 0 for the first branch.

  int64_t frozen_parameters = 0;  // So many are frozen, counted from the input.
  bool freezes_norms = false;     // A frozen batch norm uses its moving statistics in training too.
  bool zeroes_last_layer = false;
};

// A model's forward pass, from kImages (N, H, W, 3) to logits (N, 1, 1, classes).
struct Network {
  Graph graph;
  std::vector<Parameter> parameters;  // In the order of their use.
  Value images;
  Value logits;
};

inline constexpr const char* kImages = "images";
inline constexpr const char* kPosition = "position";  // The batch's position in the data stream. See Dropout.

// Returns the stored name of an input or a result. The phases share their parameters, but their batch sizes may differ.
inline std::string in_phase(Phase phase, const char* name) {
  return (phase == Phase::kInference ? "inference/" : "") + std::string(name);
}

}  // namespace cnnbench
