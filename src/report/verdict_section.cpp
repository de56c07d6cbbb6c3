#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/lists.h"
#include "base/text.h"
#include "report/compare/headlines.h"
#include "report/figures.h"
#include "report/sections.h"
#include "results/verdict.h"

namespace cnnbench {
namespace {

std::string runs_text(const Headline& headline) {
  const Gain& gain = headline.speed_up.gain;
  if (gain.is_paired) return count_of(gain.repeats, "round");
  const size_t a = headline.pairs[0]->a->runs.size(), b = headline.pairs[0]->b->runs.size();
  return a == b || headline.pairs.size() > 1 ? count_of(gain.repeats, "run") + " a side"
                                             : fmt::format("{} and {} runs", a, b);
}

std::string certainty_text(const Headline& headline) {
  const SpeedUp& speed_up = headline.speed_up;
  if (!speed_up.interval) {
    if (headline.pairs[0]->a->runs.empty())
      return "Each side is a trace of one step. That is too little to tell whether the difference is real.";
    return fmt::format(
        "There are too few repeats ({}) to tell whether the difference is real. 'cnnbench suite' repeats runs.",
        runs_text(headline));
  }
  std::string text =
      fmt::format("The 95% confidence interval is {} to {}, from {}.", ratio_text(speed_up.interval->low),
                  ratio_text(speed_up.interval->high), runs_text(headline));
  if (const auto [won, all] = headline.rounds_won(); speed_up.gain.is_paired)
    text += fmt::format(" Round by round, {} was faster in {} of {}.", headline.pairs[0]->b_name, won,
                        count_of(all, "pair") + " of runs");
  if (const std::optional<int> repeats = speed_up.repeats_to_settle())
    text += fmt::format(" The difference may be noise. To settle it, take {}.", repeats_text(*repeats));
  return text;
}

// The mean must not hide that the set-ups disagree.
std::string disagreement_text(const Headline& headline) {
  std::map<std::string, int> outcomes;
  for (const Pair* pair : headline.pairs) ++outcomes[pair->speed_up.value_or(headline.speed_up).outcome()];
  const bool is_mixed =
      outcomes.size() > (outcomes.contains("too noisy to tell") && headline.speed_up.is_real() ? 2 : 1);
  if (!is_mixed || !(outcomes.contains("faster") || outcomes.contains("slower"))) return "";
  const auto counts =
      vector_of(outcomes, [](const auto& one) { return fmt::format("{} in {}", one.first, one.second); });
  return fmt::format(" For each set-up on its own, the result is {}.", fmt::join(counts, ", "));
}

void add_headlines(Pairs pairs, std::vector<Block>& blocks) {
  const std::vector<Headline> headlines = headlines_of(pairs);
  for (const Headline& headline : headlines) {
    const SpeedUp& speed_up = headline.speed_up;
    const Pair& first = *headline.pairs[0];
    const std::string scope =
        pairs.size() == 1 ? ""
                          : fmt::format(" over {}{}", count_of(std::ssize(headline.pairs), "set-up"), headline.scope);
    blocks.emplace_back(Paragraph{
        fmt::format("{} runs at {} the speed of {}{}{}.", first.b_name, ratio_text(speed_up.ratio), headline.baseline(),
                    scope, speed_up.interval ? fmt::format(": {}", speed_up.outcome()) : ", with no interval"),
        !speed_up.is_real()  ? Paragraph::kOpenNews
        : speed_up.ratio > 1 ? Paragraph::kGoodNews
                             : Paragraph::kBadNews});
    blocks.emplace_back(Paragraph{certainty_text(headline) + disagreement_text(headline)});
    if (speed_up.is_real()) blocks.emplace_back(Paragraph{"Why: " + headline.cause()});
    if (!speed_up.interval && std::abs(speed_up.gain.mean) > 0.05)
      blocks.emplace_back(Paragraph{"Why, if it is real: " + headline.cause()});
  }
  if (!headlines.empty()) return;
  blocks.emplace_back(Paragraph{"There is no speed-up to give.", Paragraph::kOpenNews});
  blocks.emplace_back(
      Paragraph{pairs[0].mixes_modes()
                    ? fmt::format("One side is {}, and the other is {}.", pairs[0].a->mode(), pairs[0].b->mode())
                    : "One side is a trace of one step, and the other is a rate over many steps."});
}

bool ran_before(const Setup& first, const Setup& second) {
  const std::string last = std::ranges::max(vector_of(first.runs, &RunRecord::started));
  return !last.empty() && last < std::ranges::min(vector_of(second.runs, &RunRecord::started));
}

void add_warnings(Pairs pairs, std::vector<Block>& blocks) {
  std::set<std::string> warnings;
  for (const Pair& pair : pairs) {
    if (pair.mixes_modes()) {
      warnings.insert(fmt::format("{} is {} and {} is {}, so their speeds cannot be compared.", pair.a_name,
                                  pair.a->mode(), pair.b_name, pair.b->mode()));
    } else if (const std::optional<std::string> flag = different_work(pair)) {
      warnings.insert(fmt::format("the sides do different work: their --{} differs.", *flag));
    } else if (pair.a->trait("model").has_value() != pair.b->trait("model").has_value()) {
      warnings.insert("only one side names its model. Make sure that both sides run the same model.");
    }
    if (pair.shared_rounds().size() > 1 && (ran_before(*pair.a, *pair.b) || ran_before(*pair.b, *pair.a))) {
      warnings.insert(fmt::format(
          "{} and {} did not take turns, because one was added later. The machine's speed may have changed in between.",
          pair.a_name, pair.b_name));
    }
  }
  for (const std::string& text : warnings) blocks.emplace_back(Paragraph{text, Paragraph::kWarning});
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
      "The peak is the device's highest rate of arithmetic, which is measured after each run.{}",
      has_winograd ? " Winograd's method skips some of the counted operations, so a run can pass 100%." : "")});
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
      warn(setup, fmt::format("its runs range from {} to {} images/s. {}", figure_text(quantile(rates, 0)),
                              figure_text(quantile(rates, 1)),
                              setup.environment ? "Look for other load on the machine, or time more steps."
                                                : "If they used different settings, pass them as separate inputs."));
    }
    if (setup.trait("native_precision") == "false")
      warn(setup, fmt::format("this device has no {} arithmetic, so it computed in fp32.",
                              setup.trait("precision").value_or("")));
    if (std::ranges::any_of(setup.runs, &RunRecord::non_finite_loss))
      warn(setup, "the loss is not finite (nan). The speed is still valid, but the model learnt nothing.");
  }
}

}  // namespace

Section verdict_section(Setups setups, Pairs pairs) {
  std::vector<Block> blocks;
  const auto measured = std::ranges::count_if(setups, &Setup::has_results);
  if (!pairs.empty()) {
    add_headlines(pairs, blocks);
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
  std::ranges::move(what_was_measured(setups), std::back_inserter(blocks));
  add_limits(setups, blocks);
  add_warnings(pairs, blocks);
  add_warnings(setups, blocks);
  return {"Verdict", std::move(blocks)};
}

Section comparison_verdict(Setups setups, Pairs pairs) {
  std::vector<Block> blocks;
  add_headlines(pairs, blocks);
  blocks.emplace_back(Paragraph{fmt::format("A is {}, and B is {}.", pairs[0].a->source, pairs[0].b->source)});
  std::ranges::move(what_was_measured(setups), std::back_inserter(blocks));
  add_limits(setups, blocks);
  add_warnings(pairs, blocks);
  std::set<const Setup*> paired;
  for (const Pair& pair : pairs) paired.insert({pair.a, pair.b});
  for (const Setup& setup : setups) {
    if (setup.has_results() && !paired.contains(&setup))
      blocks.emplace_back(Paragraph{setup.name + " has no counterpart on the other side.", Paragraph::kWarning});
  }
  add_warnings(setups, blocks);
  return {"Verdict", std::move(blocks)};
}

}  // namespace cnnbench
