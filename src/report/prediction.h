#pragma once

// Predicts the rate of a synchronous job without running it. docs/acceptance.md describes the model.

#include <filesystem>

#include "report/page/document.h"
#include "results/record.h"

namespace cnnbench {

struct Link {
  // Call this with all-reduces in order of size. The first must be tiny.
  void learn_from_sum(int64_t bytes, double seconds, int members);
  double seconds_to_sum(int64_t bytes, int members) const;

  double bytes_per_second = 0;  // In each direction.
  double latency_seconds = 0;   // One way.
};

std::string to_json(const Link& link);
Link read_link(const std::filesystem::path& path);
std::string describe(const Link& link);

// Describes one device's step without any communication.
struct LoneStep {
  int64_t batch;
  double compute_seconds;
  double input_seconds;
  std::vector<BucketRecord> buckets;

  double predicted_rate(const Link& link, int devices) const;
};

// `run` must have steps and buckets.
LoneStep lone_step_of(const RunRecord& run, int64_t devices);

// Predicts the rates of 2 to 1,024 devices.
Section prediction_section(const LoneStep& step, const Link& link);

}  // namespace cnnbench
