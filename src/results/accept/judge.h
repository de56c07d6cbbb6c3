#pragma once

#include "results/accept/norms.h"

namespace cnnbench {

struct Finding {
  bool is_fault;  // Or else a warning.
  std::string what;
  std::vector<int> ranks;  // That it is about. None if it is about the whole.
};

struct Standards {
  std::optional<Acceptance> baseline;
  std::optional<double> fail_below;  // The share of the usual rate that a device must reach.
};

// Faults come first. What holds for several devices alike is one finding.
std::vector<Finding> judge(const Acceptance& acceptance, const Standards& standards);

// "gpu:3 on b (rank 11)"
std::string name_of(const DeviceRecord& device);

}  // namespace cnnbench
