#pragma once

// Works out the typical values among the devices and links of one acceptance test.

#include "accept/judge/records.h"

namespace cnnbench {

struct DeviceNorm {
  int count = 0;  // The number of devices that have a rate.
  double rate = 0;
  double scatter = 0;  // The spread of the rates as a fraction of `rate`, robust to outliers.
  std::optional<double> peak_flops;
  std::optional<double> peak_bandwidth;
  DeviceRecord::Facts setup;
};

struct Norms {
  explicit Norms(const Acceptance& acceptance);

  std::map<std::string, DeviceNorm> devices;     // For each kind, the medians and the most common facts.
  std::map<std::string, Link> links;             // By kind.
  std::map<std::string, std::string> checksums;  // The most common checksum of each recipe. Empty if there is a tie.
};

std::string kind_of(const DeviceRecord& device);
std::string kind_of(const LinkRecord& link, const Acceptance& acceptance);
inline constexpr const char* kBetweenHosts = "between hosts";

// Predicts the rate of the joint run with typical devices and links.
struct JointForecast {
  int devices;
  LoneStep step;
  Links links;

  double rate() const { return step.predicted_rate(links, devices); }
};
std::optional<JointForecast> forecast_joint_run(const Acceptance& acceptance, const Norms& norms);

}  // namespace cnnbench
