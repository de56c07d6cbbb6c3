#include <algorithm>
#include <set>

#include "base/text.h"
#include "report/compare/axes.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

BarChart::Bar rate_bar(const Setup& setup, int series = 0) {
  return {mean_rate(setup), figure_text(mean_rate(setup)), interval_of_mean(setup.rates()), series};
}

std::string speed_text(const Setup& setup) {
  return setup.runs.empty() ? milliseconds_text(setup.traced_step_seconds) + " ms" : figure_text(mean_rate(setup));
}

}  // namespace

Section throughput_section(Setups setups) {
  BarChart chart{"Images a second, with the 95% interval of the mean over runs"};
  Table table{{"Set-up", ">Runs", ">Images/s", ">95% interval", ">Peak memory"}};
  for (const Setup& setup : setups) {
    if (setup.runs.empty() && setup.has_results()) continue;
    std::vector<std::string>& row = table.rows.emplace_back(std::vector{setup.name, std::to_string(setup.runs.size())});
    if (setup.runs.empty()) {
      row.emplace_back(setup.failure.starts_with("OOM") ? "out of memory" : "failed");
    } else {
      const BarChart::Bar bar = rate_bar(setup);
      const RunRecord& run = typical_run(setup);
      chart.groups.push_back({setup.name, {bar}});
      row.insert(row.end(), {bar.text, bar.error ? "± " + figure_text(bar.error->high - bar.value) : "-",
                             run.peak_bytes > 0 ? format_bytes(run.peak_bytes) : "-"});
    }
    row.resize(table.titles.size(), "-");
  }
  if (chart.groups.empty()) return {};
  return {"Throughput", {std::move(chart), std::move(table)}};
}

Section speed_up_section(Pairs pairs) {
  BarChart chart{.title = "Speed over the baseline's, which is the dashed line", .mark = 1};
  Table table{{"Set-up", ">Baseline", ">Other", ">Speed-up", ">Interval", "Outcome"}};
  for (const Pair& pair : pairs) {
    if (!pair.speed_up) continue;
    const auto& [ratio, interval, unused] = *pair.speed_up;
    const std::string name = fmt::format("{}: {} over {}", pair.name, pair.b_name, pair.a_name);
    chart.groups.push_back({name, {{ratio, ratio_text(ratio), interval}}});
    table.rows.push_back({name, speed_text(*pair.a), speed_text(*pair.b), ratio_text(ratio),
                          interval_text(*pair.speed_up), pair.speed_up->outcome()});
  }
  if (table.rows.empty()) return {};
  Section section{"Speed-up", {std::move(chart), std::move(table)}};
  if (pairs.size() > 1) section.add(Paragraph{"The intervals are widened so that all hold together, 95% of the time."});
  return section;
}

Section scaling_section(Setups setups, Axes axes) {
  std::vector<Family> families = families_along("devices", setups, axes);
  std::set<int64_t> counts;
  for (Family& family : families) {
    std::erase_if(family.members, [](const Setup* setup) { return setup->runs.empty(); });
    std::ranges::sort(family.members, {}, &Setup::devices);
    for (const Setup* setup : family.members) counts.insert(setup->devices());
  }
  if (counts.size() < 2) return {};
  Plot plot{
      "Speed-up with more devices", {"Devices", 2}, {"Times the rate of one", 2}, {{"Ideal", Plot::Series::kGuide}}};
  Table table{{"Images/s (efficiency)"}};
  for (const int64_t count : counts) {
    plot.series[0].points.push_back({1.0 * count, 1.0 * count});
    table.titles.push_back(">" + count_of(count, "device"));
  }
  for (const auto& [name, members] : families) {
    if (members.empty()) continue;
    const double each = mean_rate(*members[0]) / members[0]->devices();
    Plot::Series& series = plot.series.emplace_back(Plot::Series{name, Plot::Series::kMarkedLine});
    std::vector<std::string>& row = table.rows.emplace_back(table.titles.size(), "-");
    row[0] = name;
    for (const Setup* setup : members) {
      const double gain = mean_rate(*setup) / each;
      const std::string text =
          fmt::format("{} ({})", figure_text(mean_rate(*setup)), percent_text(gain / setup->devices()));
      series.points.push_back({1.0 * setup->devices(), gain, text});
      row[1 + std::distance(counts.begin(), counts.find(setup->devices()))] = text;
    }
  }
  return {
      "Scaling",
      {std::move(plot), std::move(table),
       Paragraph{"Efficiency is the rate for each device, over that of the row's fewest devices. Replicas on one CPU "
                 "share its cores, so there the sum cannot grow."}}};
}

Section real_data_section(Setups setups, Axes axes) {
  BarChart chart{"Images a second", {"synthetic", "real"}};
  Table table{{"Set-up", ">Synthetic", ">Real", ">Real of synthetic"}};
  for (const auto& [name, members] : families_along("data", setups, axes)) {
    const bool is_real_first = members[0]->trait("data") == "real";
    const Setup &synthetic = *members[is_real_first ? 1 : 0], &real = *members[is_real_first ? 0 : 1];
    if (synthetic.runs.empty() || real.runs.empty()) continue;
    chart.groups.push_back({name, {rate_bar(synthetic), rate_bar(real, 1)}});
    table.rows.push_back(
        {name, speed_text(synthetic), speed_text(real), percent_text(mean_rate(real) / mean_rate(synthetic))});
  }
  if (table.rows.empty()) return {};
  return {"Synthetic and real data", {std::move(chart), std::move(table)}};
}

}  // namespace cnnbench
