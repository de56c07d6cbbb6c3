#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace cnnbench {

struct Parameter {
  enum class Role {
    kWeight,     // Trained, under weight decay: kernels and biases.
    kNormScale,  // Trained, with no decay: batch norm's gamma and beta.
    kStatistic,  // Batch norm's moving mean and variance.
  };
  // Each element starts as mean + deviation * a normal number that is redrawn beyond two deviations.
  struct Start {
    float mean = 0;
    float deviation = 0;
  };

  std::string name;  // As "conv2/block1/a/kernel".
  Shape shape;
  Role role;
  Start start;
  Value value;

  bool is_trained() const { return role != Role::kStatistic; }
};

// A model's forward pass, from "images" (fp32, N, H, W, 3) to logits (N, 1, 1, classes).
struct Network {
  Graph graph;
  std::vector<Parameter> parameters;  // In the order of their use.
  Value logits;
};

inline constexpr const char* kImages = "images";

}  // namespace cnnbench
