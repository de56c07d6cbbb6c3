#pragma once

#include <string_view>
#include <vector>

#include "graph/value.h"

namespace cnnbench {

// g is a weight's gradient plus weight_decay times the weight, and r is the rate.
struct Optimizer {
  enum class Rule {
    kSgd,       // w -= r g
    kMomentum,  // a = momentum a + g;  w -= r (g + momentum a), which is Nesterov's form
  };

  Rule rule = Rule::kSgd;
  float momentum = 0.9F;
  float weight_decay = 0;

  // The names of the values that it keeps for each weight.
  std::vector<std::string_view> slots() const;
};

// One tensor within the flat arenas, in elements.
struct Segment {
  int64_t offset;
  int64_t size;
  bool decayed;
};

// weights, gradients, slots, rate -> weights, slots, l2 loss
// One pass over the flat arenas. `slots` has a row for each of the optimiser's slots. The l2 loss is
// weight_decay / 2 times the sum of the decayed weights' squares, before the update.
struct ApplyGradients {
  Optimizer optimizer;
  std::vector<Segment> segments;  // In order of offset. What lies between them is left alone.

  std::string_view type() const;
  Types infer(const Types& inputs) const;
};

}  // namespace cnnbench
