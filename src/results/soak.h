#pragma once

// Records how a device behaved during a soak test.

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace cnnbench {

// Covers one interval of the soak. A value that no sensor reported is empty.
struct SoakSample {
  double seconds = 0;
  double busy_seconds = 0;  // The time of the steps that `images` counts.
  int64_t images = 0;
  std::optional<double> megahertz;  // This field and the next are means.
  std::optional<double> watts;
  std::optional<double> celsius;  // The highest temperature.
  std::optional<double> corrected_errors;
  std::optional<double> uncorrected_errors;
  std::set<std::string> throttles;

  double images_per_sec() const { return images / busy_seconds; }
  std::optional<double> images_per_joule() const;
};

SoakSample merged(std::span<const SoakSample> samples);

struct SoakRecord {
  static constexpr size_t kMostSamples = 120;

  // Merges neighbouring samples as the soak goes on, so that they stay few and about equally long.
  void add(const SoakSample& sample);

  std::vector<SoakSample> samples;
  std::string checksum;  // The checksum of the fixed step's first result.
  int64_t repeats = 0;
  int64_t mismatches = 0;
  std::optional<double> first_mismatch_seconds;
  std::string unread;  // A sentence about the readings that are missing. Empty if none is.
};

// The caller prints these texts after the name of a device.
std::string describe_sensors(const SoakRecord& soak);
std::vector<std::string> soak_faults(const SoakRecord& soak);
std::vector<std::string> soak_warnings(const SoakRecord& soak);

}  // namespace cnnbench
