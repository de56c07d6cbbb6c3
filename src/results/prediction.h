#pragma once

#include <filesystem>

#include "results/page/document.h"
#include "results/record.h"

// The rate of a synchronous job that has not run. docs/acceptance.md gives the model.
namespace cnnbench {

struct Link {
  // From all-reduces in order of size, of which the first is tiny.
  void learn_from_sum(int64_t bytes, double seconds, int members);
  double seconds_to_sum(int64_t bytes, int members) const;

  double bytes_per_second = 0;  // In each direction.
  double latency_seconds = 0;   // One way.
};

std::string to_json(const Link& link);
Link read_link(const std::filesystem::path& path);
std::string describe(const Link& link);

// One device's step when nothing travels.
struct LoneStep {
  int64_t batch;
  double compute_seconds;
  double input_seconds;
  std::vector<BucketRecord> buckets;

  double predicted_rate(const Link& link, int devices) const;
};

// `run` has steps and buckets.
LoneStep lone_step_of(const RunRecord& run, int64_t devices);

// For 2 to 1,024 devices.
Section prediction_section(const LoneStep& step, const Link& link);

}  // namespace cnnbench
