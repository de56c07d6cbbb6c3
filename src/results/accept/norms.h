#pragma once

#include "results/accept/records.h"

// What is usual among the devices and links of one acceptance.
namespace cnnbench {

struct DeviceNorm {
  int count = 0;  // Of those with a rate.
  double rate = 0;
  double scatter = 0;  // Of the rates, as a share of that, and unmoved by outliers.
  std::optional<double> peak_flops;
  std::optional<double> peak_bandwidth;
  DeviceRecord::Facts setup;
};

struct Norms {
  explicit Norms(const Acceptance& acceptance);

  std::map<std::string, DeviceNorm> devices;     // By kind. These are medians, and the commonest facts.
  std::map<std::string, Link> links;             // By kind.
  std::map<std::string, std::string> checksums;  // By recipe. Empty where none is the commonest.
};

std::string kind_of(const DeviceRecord& device);
std::string kind_of(const LinkRecord& link, const Acceptance& acceptance);
inline constexpr const char* kBetweenHosts = "between hosts";

// What the joint run should reach with usual devices and links.
struct JointForecast {
  int devices;
  LoneStep step;
  Link link;

  double rate() const { return step.predicted_rate(link, devices); }
};
std::optional<JointForecast> forecast_joint_run(const Acceptance& acceptance, const Norms& norms);

}  // namespace cnnbench
