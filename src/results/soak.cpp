#include "results/soak.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/sensors.h"
#include "base/text.h"
#include "results/json.h"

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
    faults.push_back(fmt::format("silent corruption: {} of {} of one step gave other bits, the first after {}",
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

Json soak_to_json(const std::optional<SoakRecord>& soak) {
  if (!soak) return nullptr;
  Json samples = Json::array();
  for (const SoakSample& sample : soak->samples) {
    samples.push_back({{"seconds", sample.seconds},
                       {"busy_seconds", sample.busy_seconds},
                       {"images", sample.images},
                       {"megahertz", or_null(sample.megahertz)},
                       {"watts", or_null(sample.watts)},
                       {"celsius", or_null(sample.celsius)},
                       {"corrected_errors", or_null(sample.corrected_errors)},
                       {"uncorrected_errors", or_null(sample.uncorrected_errors)},
                       {"throttles", sample.throttles}});
  }
  return {{"checksum", soak->checksum},
          {"repeats", soak->repeats},
          {"mismatches", soak->mismatches},
          {"first_mismatch_seconds", or_null(soak->first_mismatch_seconds)},
          {"images_per_joule", or_null(merged(soak->samples).images_per_joule())},
          {"unread", or_null(soak->unread)},
          {"samples", std::move(samples)}};
}

std::optional<SoakRecord> soak_from_json(const nlohmann::json& object) {
  if (object.is_null()) return std::nullopt;
  SoakRecord soak{.checksum = field<std::string>(object, "checksum"),
                  .repeats = field<int64_t>(object, "repeats"),
                  .mismatches = field<int64_t>(object, "mismatches"),
                  .first_mismatch_seconds = optional_number(object, "first_mismatch_seconds"),
                  .unread = field<std::string>(object, "unread")};
  for (const nlohmann::json& sample : field<nlohmann::json>(object, "samples")) {
    soak.add({field<double>(sample, "seconds"), field<double>(sample, "busy_seconds"), field<int64_t>(sample, "images"),
              optional_number(sample, "megahertz"), optional_number(sample, "watts"),
              optional_number(sample, "celsius"), optional_number(sample, "corrected_errors"),
              optional_number(sample, "uncorrected_errors"), field<std::set<std::string>>(sample, "throttles")});
  }
  return soak;
}

}  // namespace cnnbench
