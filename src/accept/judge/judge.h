#pragma once

// Finds the faults and warnings in the records of an acceptance test.

#include <set>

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
  std::optional<double> least_rate;  // In images a second, for each device.
  bool needs_speed = true;           // If false, the test can pass although no speed was judged.
};

struct Judgement {
  std::vector<Finding> findings;      // Faults come first. A problem that several devices share is one finding.
  std::map<int, double> least_rates;  // The limit of each rank whose speed could be judged.
  double least_link_share = 0;        // Of the usual bandwidth.
  std::set<int> suspects;             // The ranks that have a fault, or are at the other end of a faulty link.
  bool has_unjudged_links = false;

  bool has_fault(int rank) const;
};

Judgement judge(const Acceptance& acceptance, const Standards& standards);

// "gpu:3 on b (rank 11)"
std::string name_of(const DeviceRecord& device);

}  // namespace cnnbench
