#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/tensor_type.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

bool has_losses(const Setup& setup) {
  return !setup.runs.empty() && !setup.runs[0].steps.empty() && setup.trait("forward_only") != "true";
}

// Averages over ranges of steps, so that a long run does not make a large page.
std::vector<Plot::Point> loss_curve(std::span<const StepRecord> steps) {
  const size_t stretch = divide_up(steps.size(), 400);
  std::vector<Plot::Point> points;
  for (size_t first = 0; first < steps.size(); first += stretch) {
    const std::span part = steps.subspan(first, std::min(stretch, steps.size() - first));
    double sum = 0;
    for (const StepRecord& step : part) sum += step.loss;
    points.push_back({1.0 * part.back().step, sum / part.size()});
  }
  return points;
}

std::optional<std::string> precision_note(const Pair& pair) {
  const auto a = pair.a->trait("precision"), b = pair.b->trait("precision");
  if (!a || !b || a == b || pair.a->runs.empty() || pair.b->runs.empty()) return std::nullopt;
  const RunRecord &first = pair.a->runs[0], &second = pair.b->runs[0];
  std::string text = fmt::format("{}: the precisions differ, {} and {}.", pair.name, *a, *b);
  if (has_losses(*pair.a) && has_losses(*pair.b))
    text += fmt::format(" The last losses are {} and {}.", figure_text(first.steps.back().loss),
                        figure_text(second.steps.back().loss));
  if (first.evaluations.empty() || second.evaluations.empty())
    return text + " Accuracy was not measured on both sides, so the faster one may be less accurate.";
  return text + fmt::format(" Top-1 accuracy changes by {:+.2f} points.",
                            100 * (second.main_evaluation().top_1 - first.main_evaluation().top_1));
}

}  // namespace

Section learning_section(Setups setups, Pairs pairs) {
  constexpr size_t kMostCurves = 12;
  Plot losses{"Training loss", {"Step"}, {"Loss"}}, accuracies{"Top-1 accuracy", {"Step"}, {"Percent"}};
  Table table{{"Set-up", "Precision", ">First loss", ">Last loss", ">Top-1", ">Top-5"}};
  double least = INFINITY, most = 0;
  for (const Setup& setup : setups) {
    if (setup.runs.empty() || (!has_losses(setup) && setup.runs[0].evaluations.empty())) continue;
    const RunRecord& run = setup.runs[0];
    auto& row = table.rows.emplace_back(
        std::vector<std::string>{setup.name, setup.trait("precision").value_or("-"), "-", "-", "-", "-"});
    if (has_losses(setup)) {
      row[2] = figure_text(run.steps.front().loss);
      row[3] = figure_text(run.steps.back().loss);
      if (losses.series.size() < kMostCurves)
        losses.series.push_back({setup.name, Plot::Series::kLine, loss_curve(run.steps)});
      for (const StepRecord& step : run.steps) least = std::fmin(least, step.loss), most = std::fmax(most, step.loss);
    }
    if (run.evaluations.empty()) continue;
    row[4] = fmt::format("{:.2f}%", 100 * run.main_evaluation().top_1);
    row[5] = fmt::format("{:.2f}%", 100 * run.main_evaluation().top_5);
    if (accuracies.series.size() == kMostCurves) continue;
    Plot::Series& series = accuracies.series.emplace_back(Plot::Series{setup.name, Plot::Series::kMarkedLine});
    for (const EvaluationRecord& evaluation : run.evaluations)
      series.points.push_back(
          {1.0 * evaluation.step, 100 * evaluation.top_1, fmt::format("{:.2f}%", 100 * evaluation.top_1)});
  }
  if (table.rows.empty()) return {};
  if (least > 0 && most > 100 * least) losses.y.log_base = 10;

  Section section{"Loss and accuracy"};
  for (const Pair& pair : pairs) {
    if (const std::optional<std::string> note = precision_note(pair)) section.add(Paragraph{*note});
  }
  if (!losses.series.empty()) section.add(std::move(losses));
  const auto is_curve = [](const Plot::Series& series) { return series.points.size() > 1; };
  if (std::ranges::any_of(accuracies.series, is_curve)) section.add(std::move(accuracies));
  section.add(std::move(table));
  return section;
}

Section differences_section(Pairs pairs) {
  Table table{{"Setting", "Kind", "A", "B"}};
  std::set<std::vector<std::string>> seen;
  for (const Pair& pair : pairs) {
    for (const auto& [kind, key, a, b] : differences(*pair.a, *pair.b)) {
      if (seen.insert({key, kind, a, b}).second) table.rows.push_back({key, kind, a, b});
    }
  }
  Section section{
      "What differs",
      {table.rows.empty() ? Block(Paragraph{"Nothing differs in the settings that both sides list."}) : Block(table)}};
  if (!pairs[0].a->environment || !pairs[0].b->environment)
    section.add(Paragraph{"Logs and other frameworks' traces do not list most flags, libraries and tuning variables."});
  for (const std::string key : {"precision", "image_size"}) {
    if (std::ranges::any_of(pairs, [&](const Pair& pair) { return !pair.a->trait(key) || !pair.b->trait(key); }))
      section.add(Paragraph{fmt::format("It is not known whether the sides have the same --{}.", key)});
  }
  return section;
}

Section system_section(Setups setups) {
  std::map<std::string, std::vector<std::string>> facts;  // Maps each fact to its distinct values.
  for (const Setup& setup : setups) {
    for (const Settings& settings : {setup.system, setup.environment.value_or(Settings())}) {
      for (const auto& [name, value] : settings) {
        if (std::ranges::count(facts[name], setting_text(value)) == 0) facts[name].push_back(setting_text(value));
      }
    }
  }
  Section section{"System and commands"};
  Table table{{"Fact", "Value"}};
  for (const auto& [name, values] : facts) table.rows.push_back({name, fmt::to_string(fmt::join(values, " | "))});
  if (!facts.empty()) section.add(std::move(table));
  for (const Setup& setup : setups) {
    if (!setup.command.empty())
      section.blocks.insert(section.blocks.end(),
                            {Paragraph{setup.name}, Paragraph{setup.command, Paragraph::kCommand}});
  }
  return section;
}

}  // namespace cnnbench
