#pragma once

// Pools the pairs that compare the same two things, such as tuned and library kernels on several models.

#include "report/compare/pairs.h"

namespace cnnbench {

struct Headline {
  std::vector<const Pair*> pairs;  // Each has a speed-up.
  std::string scope;               // Such as " in training", if other headlines are for other modes.
  SpeedUp speed_up;

  std::string title() const;
  // Returns the name of the side that the others are compared with, as a sentence needs it.
  std::string baseline() const;
  // Returns how often b was faster than a in the same round, and how often they met.
  std::pair<int, int> rounds_won() const;
  // Returns a sentence that says where the winner saved its time.
  std::string cause() const;
};

std::vector<Headline> headlines_of(std::span<const Pair> pairs);

}  // namespace cnnbench
