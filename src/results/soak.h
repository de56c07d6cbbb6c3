#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

// How a device behaved over a long time.
namespace cnnbench {

// A stretch of that time. What no sensor told is empty.
struct SoakSample {
  double seconds = 0;
  double busy_seconds = 0;  // In the steps that `images` counts.
  int64_t images = 0;
  std::optional<double> megahertz;  // The mean, like the next.
  std::optional<double> watts;
  std::optional<double> celsius;  // The highest.
  std::optional<double> corrected_errors;
  std::optional<double> uncorrected_errors;
  std::set<std::string> throttles;

  double images_per_sec() const { return images / busy_seconds; }
  std::optional<double> images_per_joule() const;
};

SoakSample merged(std::span<const SoakSample> samples);

struct SoakRecord {
  static constexpr size_t kMostSamples = 120;

  // Neighbours merge as the time grows, so that they stay few and about equally long.
  void add(const SoakSample& sample);

  std::vector<SoakSample> samples;
  std::string checksum;  // Of the fixed step's first result.
  int64_t repeats = 0;
  int64_t mismatches = 0;
  std::optional<double> first_mismatch_seconds;
  std::string unread;  // A sentence on what no sensor told. Empty if they told all.
};

// These follow the name of a device.
std::string describe_sensors(const SoakRecord& soak);
std::vector<std::string> soak_faults(const SoakRecord& soak);
std::vector<std::string> soak_warnings(const SoakRecord& soak);

}  // namespace cnnbench
