#pragma once

// Predicts the rate of a synchronous job without running it. docs/acceptance.md describes the model.

#include <filesystem>

#include "report/page/report.h"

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

// An all-reduce first sums within each host, and then between the hosts.
struct Links {
  double seconds_to_sum(int64_t bytes, int devices) const;

  Link between_hosts;  // All devices of a host share it.
  int devices_per_host = 1;
  Link within_host;
};

// Describes one device's step without any communication.
struct LoneStep {
  int64_t batch;
  double compute_seconds;
  double input_seconds;
  std::vector<BucketRecord> buckets;

  double predicted_rate(const Links& links, int devices) const;
};

// `run` must have steps and buckets.
LoneStep lone_step_of(const RunRecord& run, int64_t devices);

// Both predict the rates of 2 to 1,024 devices.
Section prediction_section(const LoneStep& step, const Links& links);
DataTable prediction_table(const LoneStep& step, const Links& links);

}  // namespace cnnbench
