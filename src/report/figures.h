#pragma once

// Formats numbers in the same way for all parts of a report.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "report/read/setup.h"
#include "results/statistics.h"

namespace cnnbench {

// Shows three or more digits, and no exponent unless the value is huge.
inline std::string figure_text(double value) {
  const double size = std::abs(value);
  if (size >= 1e9 || std::isnan(value)) return fmt::format("{:.3g}", std::isnan(value) ? size : value);
  const int decimals = size >= 10000 ? 0 : size >= 1000 ? 1 : size >= 1 ? 2 : 3;
  return fmt::format("{:.{}f}", value, decimals);
}
inline std::string percent_text(double share) { return fmt::format("{:.0f}%", 100 * share); }
// The confidence interval of two erratic runs can end at 1e28.
inline std::string factor_text(double ratio) { return ratio < 1 ? fmt::format("{:.2f}", ratio) : figure_text(ratio); }
inline std::string ratio_text(double ratio) { return factor_text(ratio) + "x"; }
inline std::string interval_text(const SpeedUp& speed_up) {
  const std::optional<Range>& interval = speed_up.interval;
  return interval ? factor_text(interval->low) + " to " + factor_text(interval->high) : "-";
}
inline std::string repeats_text(int repeats) {
  return repeats > 100 ? "more than 100 repeats" : fmt::format("about {} repeats", repeats);
}
inline std::string milliseconds_text(double seconds) { return fmt::format("{:.3f}", 1e3 * seconds); }

// Unlike the trait, this is a number even for the largest batch.
inline std::string batch_text(const Setup& setup) {
  const auto batch = setup.config.find("batch_size");
  return batch == setup.config.end() ? "" : setting_text(batch->second);
}

inline double mean_rate(const Setup& setup) { return mean_of(setup.rates()); }

}  // namespace cnnbench
