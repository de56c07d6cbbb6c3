#include <functional>

#include <fmt/format.h>

#include "report/sections.h"

namespace cnnbench {
namespace {

struct SoakQuantity {
  const char* title;
  const char* unit;
  std::function<std::optional<double>(const SoakSample&)> of;
};

std::optional<double> memory_errors(const SoakSample& sample) {
  const double errors = sample.corrected_errors.value_or(0) + sample.uncorrected_errors.value_or(0);
  return errors > 0 ? std::optional(errors) : std::nullopt;
}

}  // namespace

Section soak_section(std::span<const NamedSoak> soaks) {
  double longest = 0;
  for (const NamedSoak& named : soaks) longest = std::max(longest, merged(named.soak->samples).seconds);
  const auto [time_unit, unit_seconds] = longest < 300     ? std::pair{"Seconds", 1}
                                         : longest < 18000 ? std::pair{"Minutes", 60}
                                                           : std::pair{"Hours", 3600};
  const SoakQuantity quantities[] = {{"Rate", "Images/s", &SoakSample::images_per_sec},
                                     {"Clock", "MHz", &SoakSample::megahertz},
                                     {"Temperature", "Degrees Celsius", &SoakSample::celsius},
                                     {"Power", "Watts", &SoakSample::watts},
                                     {"Energy efficiency", "Images a joule", &SoakSample::images_per_joule},
                                     {"Memory errors", "Errors", memory_errors}};
  Section section{"Over time"};
  for (const auto& [title, unit, value_of] : quantities) {
    Plot plot{title, {time_unit}, {unit}};
    for (const auto& [name, soak] : soaks) {
      Plot::Series& series = plot.series.emplace_back(Plot::Series{name, Plot::Series::kLine});
      for (double seconds = 0; const SoakSample& sample : soak->samples) {
        seconds += sample.seconds;
        if (const auto value = value_of(sample)) series.points.push_back({seconds / unit_seconds, *value});
      }
    }
    if (std::ranges::any_of(plot.series, [](const Plot::Series& series) { return !series.points.empty(); }))
      section.add(std::move(plot));
  }

  Table table{{"Device", ">Repeats that differed", "Sensors"}};
  for (const auto& [name, soak] : soaks) {
    const std::string sensors = describe_sensors(*soak);
    table.rows.push_back({name, fmt::format("{} of {}", soak->mismatches, soak->repeats),
                          sensors.empty() ? "none could be read" : sensors});
  }
  if (!soaks.empty()) section.add(std::move(table));
  return section;
}

}  // namespace cnnbench
