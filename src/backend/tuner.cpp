#include "backend/tuner.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "backend/experiment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

std::filesystem::path cache_file(const Backend& backend) {
  return cache_path("kernels", fmt::to_string(backend.facts()));
}

// One answer to a choice: the graph that it leads to, and the kernels for that.
struct Option {
  std::string name;
  Graph graph;
  KernelChoices choices;
};

struct Runner {
  std::string name;
  Experiment::Entrant entrant;

  double seconds() const { return entrant.seconds; }
};

// They take turns, so that a noisy moment does not decide the race.
void race(std::vector<Runner>& runners) {
  constexpr double kHopeless = 1.4;  // One that is this many times slower than the best gets no further rounds.
  constexpr int kLeastRounds = 3;
  constexpr int kMostRounds = 20;
  constexpr double kSecondsForRounds = 0.05;
  for (Runner& runner : runners) runner.entrant.time();
  const Stopwatch stopwatch;
  for (int round = 1; round < kLeastRounds || (round < kMostRounds && stopwatch.seconds() < kSecondsForRounds);
       ++round) {
    const double limit = kHopeless * std::ranges::min_element(runners, {}, &Runner::seconds)->seconds();
    // A first run also pays for cold code, which is all there is to a small one.
    const bool is_telling = round > 1 || limit > kSecondsForRounds / kMostRounds;
    const auto stays = [&](const Runner& runner) { return !is_telling || runner.seconds() <= limit; };
    if (std::ranges::count_if(runners, stays) == 1) break;
    for (Runner& runner : runners) {
      if (stays(runner)) runner.entrant.time();
    }
  }
}

// The first option that runs is the standard for the others. Leaves out those that would not fit in memory.
std::string fastest(const std::string& key, const std::vector<Option>& options, Backend& backend) {
  const int64_t available = backend.available_bytes();
  StoreMap map;
  std::vector<std::pair<std::string, Program>> programs;
  int64_t workspace_bytes = 0;
  for (const Option& option : options) {
    Program program = compile(option.graph, backend, option.choices, map);
    if (Experiment::bytes_for(map, program.workspace_bytes) > available) {
      if (programs.empty()) return option.name;
      continue;
    }
    workspace_bytes = std::max(workspace_bytes, program.workspace_bytes);
    programs.emplace_back(option.name, std::move(program));
  }
  if (programs.size() == 1) return programs[0].first;

  Experiment experiment(backend, options[0].graph, map, workspace_bytes);
  std::vector<Runner> runners;
  for (auto& [name, program] : programs) {
    try {
      runners.push_back({name, experiment.enter(std::move(program))});
    } catch (const KernelRefused& refusal) {
      if (runners.empty() && name == programs.back().first) throw;
      backend.stream(Lane::kMain).synchronize();  // Throws if the device is harmed.
      print_notice(fmt::format("not using the kernel '{}' on {}: {}", name, key, refusal.what()));
    }
  }
  std::string safe = runners[0].name;
  race(runners);

  std::ranges::stable_sort(runners, {}, &Runner::seconds);
  const auto standard = std::ranges::find(runners, safe, &Runner::name);
  if (standard == runners.begin()) return safe;
  const std::vector<Experiment::Digest> expected = experiment.results_of(standard->entrant);
  for (Runner& faster : std::span(runners.begin(), standard)) {
    if (experiment.agree(expected, experiment.results_of(faster.entrant))) return faster.name;
    print_notice(fmt::format("not using the kernel '{}', which disagrees with '{}' on {}.", faster.name, safe, key));
  }
  return safe;
}

class Tuner {
 public:
  Tuner(const Graph& graph, Backend& backend, KernelChoices& choices)
      : graph_(&graph), backend_(&backend), choices_(&choices) {}

  void choose_kernel(const Node& node) {
    const Region region = region_of(*graph_, node);
    const std::vector<Candidate> candidates = backend_->candidates(region);
    const std::string key = key_of(region);
    if (candidates.size() < 2 || choices_->contains(key)) return;
    const Graph alone = excerpt(*graph_, {node}, {node}, node.outputs);
    std::vector<Option> options;
    for (const Candidate& candidate : candidates) {
      if (candidate.make()) options.push_back({candidate.name, alone, {{key, candidate.name}}});
    }
    (*choices_)[key] = found[key] = fastest(key, options, *backend_);
  }

  // Each side runs with its own fastest kernels.
  bool choose_rewrite(const Rewrite& change) {
    const std::string key = key_of(*graph_, change);
    if (!choices_->contains(key) && has_kernels_for(*graph_, change, *backend_)) {
      Values results;
      for (const Node& node : change.after) {
        choose_kernel(node);
        results.insert(results.end(), node.outputs.begin(), node.outputs.end());
      }
      KernelChoices kernels = *choices_;
      std::erase_if(kernels, [](const auto& choice) { return choice.second == kFused; });
      (*choices_)[key] = found[key] =
          fastest(key,
                  {{kApart, excerpt(*graph_, change.before, change.before, results), kernels},
                   {kFused, excerpt(*graph_, change.after, change.before, results), kernels}},
                  *backend_);
    }
    return choices_->contains(key) && choices_->at(key) == kFused;
  }

  KernelChoices found;

 private:
  const Graph* graph_;
  Backend* backend_;
  KernelChoices* choices_;
};

}  // namespace

// The cache has a line for each choice: its key, a tab and the answer.
KernelChoices cached_choices(const Backend& backend) {
  const std::string text = read_cache(cache_file(backend)).value_or("");
  KernelChoices choices;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    choices.insert(std::pair<std::string, std::string>(absl::StrSplit(line, '\t')));
  }
  return choices;
}

int tune(const Graph& graph, Backend& backend, KernelChoices& choices) {
  Tuner tuner(graph, backend, choices);
  Progress progress("Tuning", graph.nodes().size());
  int64_t done = 0;
  for (const Node& node : graph.nodes()) {
    tuner.choose_kernel(node);
    progress.show(done++);
  }
  Graph rewritten = graph;
  rewrite(rewritten, [&](const Rewrite& change) { return tuner.choose_rewrite(change); });

  const int tuned = tuner.found.size();
  if (tuned > 0) {
    tuner.found.merge(cached_choices(backend));  // Read again, as another run may have added to it meanwhile.
    std::string text;
    for (const auto& [key, name] : tuner.found) text += fmt::format("{}\t{}\n", key, name);
    write_cache(cache_file(backend), text);
  }
  return tuned;
}

}  // namespace cnnbench
