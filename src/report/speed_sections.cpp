#include <algorithm>
#include <set>

#include "base/text.h"
#include "report/compare/axes.h"
#include "report/compare/headlines.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

BarChart::Bar rate_bar(const Setup& setup, int colour) {
  return {mean_rate(setup), figure_text(mean_rate(setup)), interval_of_mean(setup.rates()), colour};
}

// Adds the series to the legend if it is new. If the colours run out, the rest share grey.
int colour_of(const std::string& series, std::vector<BarChart::Key>& legend) {
  const int colour = std::ranges::find(legend, series, &BarChart::Key::name) - legend.begin();
  if (colour == std::ssize(legend) && colour <= kGrey && !series.empty())
    legend.push_back({colour == kGrey ? "others" : series, colour});
  return std::min(colour, kGrey);
}

std::string speed_text(const Setup& setup) {
  return setup.runs.empty() ? milliseconds_text(setup.traced_step_seconds) + " ms" : figure_text(mean_rate(setup));
}

}  // namespace

Section throughput_section(Setups setups) {
  BarChart chart{"Images a second, with the 95% confidence interval of the mean"};
  Table table{{"Set-up", ">Runs", ">Images/s", ">95% interval", ">Peak memory", ">Image size"}};
  for (const Setup& setup : setups) {
    if (setup.runs.empty() && setup.has_results()) continue;
    std::vector<std::string>& row = table.rows.emplace_back(std::vector{setup.name, std::to_string(setup.runs.size())});
    std::vector<BarChart::Bar>& bars = chart.groups.emplace_back().bars;
    if (setup.runs.empty()) {
      row.emplace_back(setup.failure.starts_with("OOM") ? "out of memory" : "failed");
    } else {
      const BarChart::Bar& bar = bars.emplace_back(rate_bar(setup, colour_of(setup.series, chart.legend)));
      const RunRecord& run = typical_run(setup);
      row.insert(row.end(),
                 {bar.text, bar.error ? "± " + figure_text(bar.error->high - bar.value) : "-",
                  run.peak_bytes > 0 ? format_bytes(run.peak_bytes) : "-", setup.trait("image_size").value_or("-")});
    }
    row.resize(table.titles.size(), "-");
  }
  if (std::ranges::all_of(setups, [](const Setup& setup) { return setup.runs.empty(); })) return {};
  table.bars = std::move(chart);
  return {"Throughput", {std::move(table)}};
}

Section speed_up_section(Pairs pairs) {
  BarChart chart{.title = "Speed-up over the baseline, with its confidence interval. The dashed line is equal speed.",
                 .legend = {{"faster", kGoodColour}, {"slower", kBadColour}, {"not clear", kGrey}},
                 .mark = 1};
  Table table{{"Set-up", ">Baseline", ">Other", ">Speed-up", ">Interval", "!Outcome"}};
  const auto add_row = [&](const std::string& name, const std::string& a, const std::string& b, const SpeedUp& one) {
    const int colour = !one.is_real() ? kGrey : one.ratio > 1 ? kGoodColour : kBadColour;
    chart.groups.push_back({name, {{one.ratio, ratio_text(one.ratio), one.interval, colour}}});
    table.rows.push_back({name, a, b, ratio_text(one.ratio), interval_text(one), one.outcome()});
  };
  std::vector<int> repeats;
  for (const Pair& pair : pairs) {
    if (!pair.speed_up) continue;
    add_row(pair.title(), speed_text(*pair.a), speed_text(*pair.b), *pair.speed_up);
    if (const std::optional<int> needed = pair.speed_up->repeats_to_settle()) repeats.push_back(*needed);
  }
  if (table.rows.empty()) return {};
  for (const Headline& headline : headlines_of(pairs)) {
    if (headline.pairs.size() > 1) add_row(headline.title(), "-", "-", headline.speed_up);
  }
  table.bars = std::move(chart);
  Section section{"Speed-up", {std::move(table)}};
  if (pairs.size() < 2) return section;
  section.add(
      Paragraph{"The baseline and the other are in images/s. Each interval is widened, so that the chance of "
                "any false result in this table is at most 5%."});
  if (!repeats.empty()) {
    section.add(
        Paragraph{fmt::format("Taken one by one, {} of the {} comparisons {} not clear. To settle {}, take {}.",
                              repeats.size(), pairs.size(), repeats.size() == 1 ? "is" : "are",
                              repeats.size() == 1 ? "it" : "all of them", repeats_text(std::ranges::max(repeats)))});
  }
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
      "Speed-up with more devices", {"Devices", 2}, {"Speed-up over one device", 2}, {{"Ideal", Plot::Series::kGuide}}};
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
       Paragraph{"Efficiency compares the rate of each device with its rate in the row's smallest job. Replicas on one "
                 "CPU share its cores, so their total rate cannot grow."}}};
}

Section real_data_section(Setups setups, Axes axes) {
  BarChart chart{"Images a second", {{"synthetic", 0}, {"real", 1}}};
  Table table{{"Set-up", ">Synthetic", ">Real", ">Real of synthetic"}};
  for (const auto& [name, members] : families_along("data", setups, axes)) {
    const bool is_real_first = members[0]->trait("data") == "real";
    const Setup &synthetic = *members[is_real_first ? 1 : 0], &real = *members[is_real_first ? 0 : 1];
    if (synthetic.runs.empty() || real.runs.empty()) continue;
    chart.groups.push_back({name, {rate_bar(synthetic, 0), rate_bar(real, 1)}});
    table.rows.push_back(
        {name, speed_text(synthetic), speed_text(real), percent_text(mean_rate(real) / mean_rate(synthetic))});
  }
  if (table.rows.empty()) return {};
  table.bars = std::move(chart);
  return {"Synthetic and real data", {std::move(table)}};
}

}  // namespace cnnbench
