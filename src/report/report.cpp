#include "report/report.h"

#include <algorithm>

#include "base/error.h"
#include "report/compare/axes.h"
#include "report/compare/latencies.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

std::string batch_text(const Setup& setup) {
  const auto batch = setup.config.find("batch_size");
  return batch == setup.config.end() ? "" : setting_text(batch->second);
}

// A cell with no results keeps the name that its suite gave it.
std::vector<std::string> name_setups(std::span<Setup> setups, std::string_view prefix = "") {
  std::vector<std::string> axes = find_axes(setups);
  for (Setup& setup : setups) {
    setup.name = fmt::format("{}{}", prefix, setup.has_results() ? name_by(setup, axes) : setup.name);
    if (setup.takes_largest_batch && setup.has_results()) setup.name += fmt::format(" (batch {})", batch_text(setup));
  }
  return axes;
}

// Takes the first run of each set-up, up to the number that a plot can distinguish.
std::vector<NamedSoak> soaks_in(Setups setups) {
  constexpr size_t kMostSoaks = 7;
  std::vector<NamedSoak> soaks;
  for (const Setup& setup : setups) {
    if (setup.runs.empty() || soaks.size() == kMostSoaks) continue;
    if (const std::optional<SoakRecord>& soak = setup.runs[0].soak) soaks.push_back({setup.name, &*soak});
  }
  return soaks;
}

Table cell_table(Setups setups, Axes axes) {
  std::vector<std::string> keys{"model", "batch_size", "devices"};
  std::ranges::copy_if(axes, std::back_inserter(keys),
                       [](const auto& key) { return key != "model" && key != "batch_size" && key != "devices"; });
  Table table{{"name"}};
  table.titles.insert(table.titles.end(), keys.begin(), keys.end());
  table.titles.insert(table.titles.end(), {">runs", ">images_per_sec", ">deviation", ">interval_low", ">interval_high",
                                           ">fraction_of_peak", "bottleneck", ">peak_bytes", "failure"});
  const size_t before_latency = table.titles.size();
  for (const Percentile& percentile : kPercentiles) table.titles.push_back(fmt::format(">latency_{}", percentile.key));
  const auto number = [](std::optional<double> value) { return value ? fmt::format("{:.6g}", *value) : ""; };
  for (const Setup& setup : setups) {
    std::vector<std::string>& row = table.rows.emplace_back(1, setup.name);
    for (const std::string& key : keys)
      row.push_back(key == "batch_size" ? batch_text(setup) : setup.trait(key).value_or(""));
    row.push_back(std::to_string(setup.runs.size()));
    if (!setup.runs.empty()) {
      const std::optional<Range> interval = interval_of_mean(setup.rates());
      const RunRecord& run = typical_run(setup);
      row.insert(row.end(),
                 {number(mean_rate(setup)), interval ? number(deviation_of(setup.rates())) : "",
                  interval ? number(std::max(interval->low, 0.0)) : "", interval ? number(interval->high) : "",
                  number(run.efficiency.fraction_of_peak), run.efficiency.bottleneck, std::to_string(run.peak_bytes)});
    }
    row.resize(before_latency);
    row.back() = setup.failure;
    for (const Percentile& percentile : kPercentiles) row.push_back(number(typical_latency(setup, percentile)));
  }
  return table;
}

}  // namespace

Report make_report(std::vector<Setup> setups) {
  const std::vector<std::string> axes = name_setups(setups);
  const std::vector<Pair> pairs = pair_with_baselines(setups, axes);
  const Document summary{
      "cnnbench report",
      {verdict_section(setups, pairs), throughput_section(setups), speed_up_section(pairs),
       latency_section(setups, pairs), scaling_section(setups, axes), real_data_section(setups, axes)}};
  const bool leads_with_accuracy =
      setups.size() == 1 && setups[0].runs.size() == 1 && has_class_counts(setups[0].runs[0]);
  Section learning = learning_section(setups, pairs);
  Document page = summary;
  page.sections.insert(page.sections.end(),
                       {soak_section(soaks_in(setups)), op_time_section(setups, pairs), roofline_section(setups),
                        leads_with_accuracy ? Section() : learning, system_section(setups)});
  if (leads_with_accuracy) {
    const RunRecord& run = setups[0].runs[0];
    learning.blocks.insert(learning.blocks.begin(), accuracy_headline(run));
    page.sections.insert(page.sections.begin(),
                         {learning, class_accuracy_section(run), confusion_section(run), mistakes_section(run)});
  }
  return {std::move(page), summary, cell_table(setups, axes)};
}

Comparison::Comparison(std::vector<Setup> a, std::vector<Setup> b) : setups_(std::move(a)), a_count_(setups_.size()) {
  std::ranges::move(b, std::back_inserter(setups_));
  const std::span first = std::span(setups_).first(a_count_), second = std::span(setups_).subspan(a_count_);
  name_setups(first, "A: ");
  name_setups(second, "B: ");
  pairs_ = pair_sides(first, second);
}

Document Comparison::page() const {
  return {"cnnbench comparison",
          {comparison_verdict(setups_, pairs_), throughput_section(setups_), speed_up_section(pairs_),
           latency_section(setups_, pairs_), differences_section(pairs_), op_time_section(setups_, pairs_),
           roofline_section(setups_), soak_section(soaks_in(setups_)), learning_section(setups_, pairs_),
           system_section(setups_)}};
}

Document Comparison::summary() const {
  const auto precisions_differ = [](const Pair& pair) {
    return pair.a->trait("precision") != pair.b->trait("precision");
  };
  return {"cnnbench comparison",
          {comparison_verdict(setups_, pairs_), speed_up_section(pairs_), latency_section(setups_, pairs_),
           differences_section(pairs_),
           std::ranges::any_of(pairs_, precisions_differ) ? learning_section(setups_, pairs_) : Section(),
           op_time_section(setups_, pairs_)}};
}

std::vector<std::string> Comparison::failures_below(double limit) const {
  std::vector<std::string> failures;
  for (const Pair& pair : pairs_) {
    if (!pair.speed_up) throw UserError("--fail_below needs a speed-up, so give two traces or two rates.");
    if (pair.speed_up->fails_below(limit))
      failures.push_back(fmt::format("{} is at {:.3f}x, below {}", pair.name, pair.speed_up->ratio, limit));
    if (const std::optional<std::string> flag = different_work(pair))
      failures.push_back(fmt::format("{} cannot be compared, as the sides differ in --{}", pair.name, *flag));
    const auto diverges = [](const Setup* setup) {
      return std::ranges::any_of(setup->runs, &RunRecord::non_finite_loss);
    };
    if (diverges(pair.b) && !diverges(pair.a))
      failures.push_back(fmt::format("{} has a loss that is not finite, and in A it is finite", pair.name));
  }
  for (const LatencyChange& change : latency_changes(pairs_)) {
    if (!change.fails_below(limit)) continue;
    failures.push_back(fmt::format("{} has {:.3f}x the {} of latency", change.pair->name, 1 / change.speed_up.ratio,
                                   change.percentile.name));
  }
  // A gate must fail if the set-up that it guards has stopped working.
  for (const Setup& setup : std::span(setups_).subspan(a_count_)) {
    const auto fails_too = [&](const Setup& old) {
      return !old.failure.empty() && old.name.substr(1) == setup.name.substr(1);
    };
    if (!setup.failure.empty() && std::ranges::none_of(std::span(setups_).first(a_count_), fails_too))
      failures.push_back(fmt::format("{} failed: {}", setup.name, setup.failure));
    for (const RunRecord& run : setup.runs) {
      for (const std::string& fault : run.faults) failures.push_back("B has a fault: " + fault);
    }
  }
  return failures;
}

}  // namespace cnnbench
