#include "results/soak.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "base/text.h"
#include "device/sensors.h"

namespace cnnbench {

std::optional<double> SoakSample::images_per_joule() const {
  return watts && *watts > 0 ? std::optional(images_per_sec() / *watts) : std::nullopt;
}

SoakSample merged(std::span<const SoakSample> samples) {
  SoakSample all;
  for (const SoakSample& sample : samples) {
    all.seconds += sample.seconds;
    all.busy_seconds += sample.busy_seconds;
    all.images += sample.images;
    for (const auto mean : {&SoakSample::megahertz, &SoakSample::watts}) {
      const std::optional<double> value = sample.*mean, before = all.*mean;
      if (value) all.*mean = std::lerp(before.value_or(*value), *value, sample.seconds / all.seconds);
    }
    for (const auto count : {&SoakSample::corrected_errors, &SoakSample::uncorrected_errors}) {
      if (const std::optional<double> value = sample.*count) all.*count = (all.*count).value_or(0) + *value;
    }
    all.celsius = std::max(all.celsius, sample.celsius);
    all.throttles.insert(sample.throttles.begin(), sample.throttles.end());
  }
  return all;
}

void SoakRecord::add(const SoakSample& sample) {
  samples.push_back(sample);
  if (samples.size() <= kMostSamples) return;
  const auto seconds_from = [&](size_t i) { return samples[i].seconds + samples[i + 1].seconds; };
  size_t shortest = 0;
  for (size_t i = 1; i + 1 < samples.size(); ++i) shortest = seconds_from(i) < seconds_from(shortest) ? i : shortest;
  samples[shortest] = merged(std::span(samples).subspan(shortest, 2));
  samples.erase(samples.begin() + shortest + 1);
}

std::string describe_sensors(const SoakRecord& soak) {
  const SoakSample all = merged(soak.samples);
  std::vector<std::string> parts;
  if (all.megahertz) parts.push_back(fmt::format("{:.0f} MHz", *all.megahertz));
  if (all.celsius) parts.push_back(fmt::format("at most {:.0f} C", *all.celsius));
  if (all.watts) parts.push_back(fmt::format("{:.0f} W", *all.watts));
  if (const auto yield = all.images_per_joule()) parts.push_back(fmt::format("{:.3g} images a joule", *yield));
  if (!all.throttles.empty()) parts.push_back(fmt::format("throttled by {}", fmt::join(all.throttles, " and ")));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::vector<std::string> soak_faults(const SoakRecord& soak) {
  std::vector<std::string> faults;
  if (soak.mismatches > 0) {
    faults.push_back(fmt::format("silent corruption: {} of {} of one step gave different results, the first after {}",
                                 soak.mismatches, count_of(soak.repeats, "repeat"),
                                 format_duration(soak.first_mismatch_seconds.value_or(0))));
  }
  if (const double errors = merged(soak.samples).uncorrected_errors.value_or(0); errors > 0)
    faults.push_back(count_of(errors, "uncorrected memory error"));
  return faults;
}

std::vector<std::string> soak_warnings(const SoakRecord& soak) {
  std::vector<std::string> warnings;
  SoakSample all = merged(soak.samples);
  if (const double errors = all.corrected_errors.value_or(0); errors > 0)
    warnings.push_back(count_of(errors, "corrected memory error"));
  all.throttles.erase(kPowerThrottle);
  if (!all.throttles.empty()) warnings.push_back(fmt::format("throttled by {}", fmt::join(all.throttles, " and ")));
  return warnings;
}

}  // namespace cnnbench
