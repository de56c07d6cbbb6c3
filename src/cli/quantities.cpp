#include "cli/quantities.h"

#include <cmath>

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <re2/re2.h>

namespace cnnbench {

std::optional<double> seconds_in(const Flags& flags, std::string_view name, bool allows_bare) {
  constexpr double kMostSeconds = 1e8;
  if (!flags.is_changed(name)) return std::nullopt;
  const std::string text = flags.text(name);
  double seconds = -1;
  absl::Duration time;
  if (absl::ParseDuration(absl::StrReplaceAll(text, {{" ", ""}, {"min", "m"}, {"µ", "u"}}), &time)) {
    seconds = absl::ToDoubleSeconds(time);
  } else if (!allows_bare || !absl::SimpleAtod(text, &seconds)) {
    throw UserError("--{}={} is not a duration. The units are h, m, s, ms and us, as in 1h30m or 20us.", name, text);
  }
  if (!(seconds >= 0 && seconds <= kMostSeconds)) throw UserError("--{}={} must be from 0 to three years.", name, text);
  return seconds;
}

std::optional<double> bytes_per_second_in(const Flags& flags, std::string_view name) {
  if (!flags.is_changed(name)) return std::nullopt;
  const std::string text = flags.text(name);
  static const RE2 kRate(R"(([\d.]+(?:e[+-]?\d+)?) *([kKmMgGtT]?)(i?)(bit|b|B)(?:/s|ps)?)");
  double number = 0;
  std::string prefix, binary, unit;
  if (!RE2::FullMatch(text, kRate, &number, &prefix, &binary, &unit) || number <= 0)
    throw UserError("--{}={} is not a bandwidth. Give bits or bytes per second, as in 25Gbit or 3GB/s.", name, text);
  const size_t power = prefix.empty() ? 0 : std::string_view("kKmMgGtT").find(prefix) / 2 + 1;
  return number * std::pow(binary.empty() ? 1000 : 1024, power) / (unit == "B" ? 1 : 8);
}

}  // namespace cnnbench
