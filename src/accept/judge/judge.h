#pragma once

// Finds the faults and warnings in the records of an acceptance test.

#include "accept/judge/norms.h"

namespace cnnbench {

struct Finding {
  bool is_fault;  // If false, it is a warning.
  std::string what;
  std::vector<int> ranks;  // The ranks concerned. Empty if it concerns the whole test.
};

struct Standards {
  std::optional<Acceptance> baseline;
  std::optional<double> fail_below;  // The fraction of the typical rate that a device must reach.
};

// Faults come first. A problem that several devices share is one finding.
std::vector<Finding> judge(const Acceptance& acceptance, const Standards& standards);

// "gpu:3 on b (rank 11)"
std::string name_of(const DeviceRecord& device);

}  // namespace cnnbench
