#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/lists.h"
#include "base/text.h"
#include "report/figures.h"
#include "report/sections.h"
#include "results/verdict.h"

namespace cnnbench {
namespace {

std::string runs_text(const Pair& pair) {
  const size_t a = pair.a->runs.size(), b = pair.b->runs.size();
  return a == b ? count_of(a, "run") + " a side" : fmt::format("{} and {} runs", a, b);
}

void judge_pair(const Pair& pair, std::vector<Block>& blocks) {
  const auto say = [&](std::string headline, std::string more) {
    blocks.emplace_back(Paragraph{std::move(headline), Paragraph::kHeadline});
    blocks.emplace_back(Paragraph{std::move(more)});
  };
  if (!pair.speed_up)
    return say("There is no speed-up to give.", "One side is a trace of one step, and the other a rate over many.");
  const auto& [ratio, interval, unused] = *pair.speed_up;
  const std::string speed = fmt::format("{} runs at {} the speed of {}", pair.b_name, ratio_text(ratio), pair.a_name);
  if (!interval) {
    return say(
        speed + ", with no interval.",
        pair.a->runs.empty()
            ? "That is from one traced step a side, which is too few to tell whether the difference is real."
            : fmt::format("With {} there are too few repeats to tell whether the difference is real. The steps of "
                          "one run are not independent samples; 'cnnbench suite' repeats runs.",
                          runs_text(pair)));
  }
  const bool has_few = !pair.speed_up->is_real() && std::min(pair.a->runs.size(), pair.b->runs.size()) < 5;
  say(fmt::format("{}: {}.", speed, pair.speed_up->outcome()),
      fmt::format("The 95% confidence interval is {} to {}, from {}.{}", ratio_text(interval->low),
                  ratio_text(interval->high), runs_text(pair),
                  has_few ? " That is too few to show a small difference; take 5 or more." : ""));
}

void judge_pairs(Pairs pairs, std::vector<Block>& blocks) {
  if (pairs.size() == 1) return judge_pair(pairs[0], blocks);
  std::map<std::pair<std::string, std::string>, std::vector<SpeedUp>> by_names;
  for (const Pair& pair : pairs) {
    if (pair.speed_up) by_names[{pair.a_name, pair.b_name}].push_back(*pair.speed_up);
  }
  for (const auto& [names, speed_ups] : by_names) {
    double logarithms = 0;
    std::map<std::string, int> outcomes;
    for (const SpeedUp& one : speed_ups) {
      logarithms += std::log(one.ratio);
      ++outcomes[one.outcome()];
    }
    const auto counts =
        vector_of(outcomes, [](const auto& one) { return fmt::format("{} in {}", one.first, one.second); });
    blocks.emplace_back(Paragraph{fmt::format("{} runs at {} the speed of {} over {}: {}.", names.second,
                                              ratio_text(std::exp(logarithms / speed_ups.size())), names.first,
                                              count_of(std::ssize(speed_ups), "set-up"), fmt::join(counts, ", ")),
                                  Paragraph::kHeadline});
  }
}

void add_limits(Setups setups, std::vector<Block>& blocks) {
  Table table{{"Set-up", ">Images/s", ">Of the peak", "Limited by", "Next"}};
  bool has_winograd = false;
  for (const Setup& setup : setups) {
    if (setup.runs.empty() || typical_run(setup).efficiency.bottleneck.empty()) continue;
    const Efficiency& efficiency = typical_run(setup).efficiency;
    has_winograd |= efficiency.winograd_share > 0;
    table.rows.push_back({setup.name, figure_text(mean_rate(setup)),
                          efficiency.fraction_of_peak ? percent_text(*efficiency.fraction_of_peak) : "-",
                          efficiency.bottleneck, efficiency.advice});
  }
  if (table.rows.empty()) return;
  blocks.emplace_back(std::move(table));
  blocks.emplace_back(Paragraph{fmt::format(
      "The peak is the device's arithmetic ceiling, measured after each run.{}",
      has_winograd
          ? " Operations count as direct convolutions need them. Winograd's method skips some, and so can pass 100%."
          : "")});
}

void add_warnings(Setups setups, std::vector<Block>& blocks) {
  const auto warn = [&](const Setup& setup, std::string_view text) {
    blocks.emplace_back(Paragraph{fmt::format("{}: {}", setup.name, text), Paragraph::kWarning});
  };
  for (const Setup& setup : setups) {
    if (!setup.failure.empty()) warn(setup, "failed: " + setup.failure);
    for (const RunRecord& run : setup.runs) {
      for (const std::string& fault : run.faults) warn(setup, "FAULT: " + fault);
    }
    const auto is_disturbed = [](const RunRecord& run) { return !run.warnings.empty(); };
    if (const auto run = std::ranges::find_if(setup.runs, is_disturbed); run != setup.runs.end()) {
      warn(setup, fmt::format("in {} of {}, {}", std::ranges::count_if(setup.runs, is_disturbed),
                              count_of(std::ssize(setup.runs), "run"), fmt::join(run->warnings, " Also, ")));
    }
    if (const std::vector<double> rates = setup.rates();
        !rates.empty() && quantile(rates, 1) > 1.5 * quantile(rates, 0)) {
      warn(setup, fmt::format("its runs range from {} to {} images/s. If they are no repeats, give them apart.",
                              figure_text(quantile(rates, 0)), figure_text(quantile(rates, 1))));
    }
    if (std::ranges::any_of(setup.runs, &RunRecord::non_finite_loss))
      warn(setup, "the loss is not finite (nan). The speed still counts, but nothing was learnt.");
  }
}

}  // namespace

Section verdict_section(Setups setups, Pairs pairs) {
  std::vector<Block> blocks;
  const auto measured = std::ranges::count_if(setups, &Setup::has_results);
  if (!pairs.empty()) {
    judge_pairs(pairs, blocks);
  } else if (setups.size() == 1 && !setups[0].runs.empty()) {
    const Efficiency& efficiency = typical_run(setups[0]).efficiency;
    blocks.emplace_back(
        Paragraph{fmt::format("{} runs at {} images/s{}.", setups[0].name, figure_text(mean_rate(setups[0])),
                              efficiency.bottleneck.empty() ? "" : ", " + describe_verdict(efficiency)),
                  Paragraph::kHeadline});
  } else {
    std::map<std::string, int> limits;
    for (const Setup& setup : setups) {
      if (!setup.runs.empty()) ++limits[typical_run(setup).efficiency.bottleneck];
    }
    limits.erase("");
    std::string text = fmt::format("{} of {} measured", measured, count_of(std::ssize(setups), "set-up"));
    for (const auto& [limit, count] : limits) text += fmt::format("; {} limited by {}", count, limit);
    blocks.emplace_back(Paragraph{text + ".", Paragraph::kHeadline});
  }
  add_limits(setups, blocks);
  add_warnings(setups, blocks);
  return {"Verdict", std::move(blocks)};
}

Section comparison_verdict(Setups setups, Pairs pairs) {
  std::vector<Block> blocks;
  judge_pairs(pairs, blocks);
  blocks.emplace_back(Paragraph{fmt::format("A is {}, and B is {}.", pairs[0].a->source, pairs[0].b->source)});
  add_limits(setups, blocks);
  std::set<const Setup*> paired;
  for (const Pair& pair : pairs) {
    paired.insert({pair.a, pair.b});
    if (const std::optional<std::string> flag = different_work(pair)) {
      blocks.emplace_back(
          Paragraph{fmt::format("the sides do different work: their --{} differs.", *flag), Paragraph::kWarning});
    }
  }
  for (const Setup& setup : setups) {
    if (setup.has_results() && !paired.contains(&setup))
      blocks.emplace_back(Paragraph{setup.name + " has no counterpart.", Paragraph::kWarning});
  }
  add_warnings(setups, blocks);
  return {"Verdict", std::move(blocks)};
}

}  // namespace cnnbench
