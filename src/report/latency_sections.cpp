#include <fmt/ranges.h>

#include "report/compare/latencies.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

std::string latency_text(const Setup& setup, const Percentile& percentile) {
  const std::optional<double> seconds = typical_latency(setup, percentile);
  return seconds ? milliseconds_text(*seconds) : "-";
}

Table table_of_changes(Pairs pairs) {
  Table table{{"Set-up", "Latency", ">Baseline ms", ">Other ms", ">Speed-up", ">Interval", "!Outcome"}};
  for (const auto& [pair, percentile, speed_up] : latency_changes(pairs)) {
    table.rows.push_back({pair->title(), std::string(percentile.name), latency_text(*pair->a, percentile),
                          latency_text(*pair->b, percentile), ratio_text(speed_up.ratio), interval_text(speed_up),
                          speed_up.outcome()});
  }
  return table;
}

}  // namespace

Section latency_section(Setups setups, Pairs pairs) {
  Table table{{"Set-up", ">Median ms", ">90th pct. ms", ">99th pct. ms"}};
  bool has_gap = false;
  for (const Setup& setup : setups) {
    if (setup.runs.empty() || !setup.runs[0].latency) continue;
    std::vector<std::string>& row = table.rows.emplace_back(1, setup.name);
    for (const Percentile& percentile : kPercentiles)
      has_gap |= row.emplace_back(latency_text(setup, percentile)) == "-";
  }
  if (table.rows.empty()) return {};
  Section section{"Latency of a step", {std::move(table)}};
  if (Table changes = table_of_changes(pairs); !changes.rows.empty()) section.add(std::move(changes));
  if (has_gap) {
    section.add(Paragraph{fmt::format(
        "A dash means that a run had too few steps. The three figures take {}, {} and {} steps, in that order. "
        "--num_batches sets the number of steps.",
        kPercentiles[0].least_steps(), kPercentiles[1].least_steps(), kPercentiles[2].least_steps())});
  }
  return section;
}

}  // namespace cnnbench
