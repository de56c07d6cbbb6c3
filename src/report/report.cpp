#include "report/report.h"

#include <algorithm>

#include "report/compare/axes.h"
#include "report/data_tables.h"
#include "report/figures.h"
#include "report/gate.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

// Prefers the axis along which the report compares.
std::optional<std::string> series_axis(Axes axes) {
  const auto is_choice = [](const std::string& key) {
    return key != "model" && key != "batch_size" && key != "devices";
  };
  const auto choice = std::ranges::find_if(axes, is_choice);
  return choice != axes.end() ? *choice : axes.empty() ? std::optional<std::string>() : axes.front();
}

// A cell with no results keeps the name that its suite gave it. `side` is "A" or "B" in a comparison.
std::vector<std::string> name_setups(std::span<Setup> setups, const std::string& side = "") {
  std::vector<std::string> axes = find_axes(setups);
  const std::optional<std::string> axis = series_axis(axes);
  for (Setup& setup : setups) {
    setup.name = (side.empty() ? "" : side + ": ") + (setup.has_results() ? name_by(setup, axes) : setup.name);
    if (setup.takes_largest_batch && setup.has_results()) setup.name += fmt::format(" (batch {})", batch_text(setup));
    setup.series = side.empty() && axis ? describe_trait(*axis, setup.trait(*axis).value_or("")) : side;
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

// A page starts with the gate, and a terminal's output ends with it.
void add_gate(Report& report, std::optional<double> limit) {
  report.facts["fail_below"] = limit ? Setting(*limit) : Setting();
  if (!limit) return;
  Section gate{"Gate"};
  for (const std::string& failure : report.failures())
    gate.add(Paragraph{"Regression: " + failure, Paragraph::kBadNews});
  if (gate.blocks.empty()) {
    gate.add(Paragraph{fmt::format("Passed: no speed-up is below {} by more than noise explains.", *limit),
                       Paragraph::kGoodNews});
  }
  for (const TestCase& one : report.cases) {
    if (one.message.ends_with(kExcusedByNoise)) gate.add(Paragraph{one.message + ".", Paragraph::kWarning});
  }
  report.summary.sections.push_back(gate);
  report.page.sections.insert(report.page.sections.begin(), std::move(gate));
}

}  // namespace

Report make_report(std::vector<Setup> setups, std::optional<double> fail_below) {
  const std::vector<std::string> axes = name_setups(setups);
  const std::vector<Pair> pairs = pair_with_baselines(setups, axes);
  Document summary{"cnnbench report",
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
    std::vector<Block> lead = what_was_measured(setups);
    std::vector<Block>& verdict = page.sections[0].blocks;  // Those lines follow its headline, and now move to the top.
    verdict.erase(verdict.begin() + 1, verdict.begin() + 1 + lead.size());
    summary.sections.insert(summary.sections.begin(), {"Accuracy", {accuracy_headline(run)}});
    lead.insert(lead.begin(), accuracy_headline(run));
    learning.blocks.insert(learning.blocks.begin(), lead.begin(), lead.end());
    page.sections.insert(page.sections.begin(),
                         {learning, class_accuracy_section(run), confusion_section(run), mistakes_section(run)});
  }
  Report report{.command = "report",
                .page = std::move(page),
                .summary = summary,
                .tables = {setup_table(setups, axes), pair_table(pairs), headline_table(pairs)},
                .cases = judge_suite(setups, pairs, fail_below)};
  add_gate(report, fail_below);
  return report;
}

Report compare(std::vector<Setup> a, std::vector<Setup> b, std::optional<double> fail_below) {
  name_setups(a, "A");
  name_setups(b, "B");
  const size_t a_count = a.size();
  std::vector<Setup> setups = std::move(a);
  std::ranges::move(b, std::back_inserter(setups));
  const Setups first = Setups(setups).first(a_count), second = Setups(setups).subspan(a_count);
  const std::vector<Pair> pairs = pair_sides(first, second);

  const Section verdict = comparison_verdict(setups, pairs), speed_ups = speed_up_section(pairs),
                latencies = latency_section(setups, pairs), changes = differences_section(pairs),
                ops = op_time_section(setups, pairs), learning = learning_section(setups, pairs);
  const bool precisions_differ = std::ranges::any_of(
      pairs, [](const Pair& pair) { return pair.a->trait("precision") != pair.b->trait("precision"); });
  Report report{.command = "compare",
                .page = {"cnnbench comparison",
                         {verdict, throughput_section(setups), speed_ups, latencies, changes, ops,
                          roofline_section(setups), soak_section(soaks_in(setups)), learning, system_section(setups)}},
                .summary = {"cnnbench comparison",
                            {verdict, speed_ups, latencies, changes, precisions_differ ? learning : Section(), ops}},
                .tables = {pair_table(pairs), headline_table(pairs), setup_table(setups, {})},
                .cases = judge_comparison(first, second, pairs, fail_below),
                .is_judged = fail_below.has_value()};
  add_gate(report, fail_below);
  return report;
}

}  // namespace cnnbench
