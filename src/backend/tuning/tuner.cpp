#include "backend/tuning/tuner.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "backend/tuning/experiment.h"
#include "backend/tuning/timing_harness.h"
#include "base/file.h"
#include "base/progress.h"

namespace cnnbench {
namespace {

std::filesystem::path cache_file(const Backend& backend) {
  return cache_path("kernels", fmt::to_string(backend.facts()));
}

void add_to_cache(const Backend& backend, KernelChoices found) {
  found.merge(cached_choices(backend));  // Read again, as another run may have added to it meanwhile.
  write_cache(cache_file(backend), to_text(found));
}

// Returns the node's time with its fastest kernel, or nullopt if none fits in memory.
std::optional<double> seconds_for(const Graph& graph, const Node& node, Backend& backend) {
  TimingHarness harness(backend);
  const OpSignature signature = signature_of(graph, node);
  const Graph alone = excerpt(graph, {node}, {node}, node.outputs);
  std::optional<double> least;
  for (const Candidate& candidate : candidates_for(signature, backend)) {
    if (candidate.is_long_shot || !candidate.make()) continue;
    const auto seconds = harness.seconds_of({candidate.name, alone, {{key_of(signature), candidate.name}}});
    if (seconds && (!least || *seconds < *least)) least = seconds;
  }
  return least;
}

// Returns the keys of the choices that will probably take time. It assumes that each open rewrite is accepted.
std::set<std::string> open_questions(const Graph& graph, const Backend& backend, const KernelChoices& choices) {
  std::set<std::string> keys;
  for (const Node& node : graph.nodes()) {
    const std::string key = flops_of(node.op) > 0 ? key_of(signature_of(graph, node)) : "";
    if (!key.empty() && !choices.contains(key)) keys.insert(key);
  }
  Graph rewritten = graph;
  rewrite(rewritten, [&](const Rewrite& change) {
    const std::string key = key_of(rewritten, change);
    if (choices.contains(key)) return choices.at(key) == kFused;
    if (!keys.contains(key) && has_kernels_for(rewritten, change, backend)) keys.insert(key);
    return keys.contains(key);
  });
  return keys;
}

class Tuner {
 public:
  Tuner(const Graph& graph, Backend& backend, KernelChoices& choices, int64_t questions)
      : graph_(&graph), backend_(&backend), choices_(&choices), harness_(backend, questions) {}

  void choose_kernel(const Node& node) {
    const OpSignature signature = signature_of(*graph_, node);
    const std::vector<Candidate> candidates = candidates_for(signature, *backend_);
    const std::string key = key_of(signature);
    // Another build may have chosen a kernel that this one does not offer.
    const auto known = choices_->find(key);
    const bool is_chosen =
        known != choices_->end() && std::ranges::count(candidates, known->second, &Candidate::name) > 0;
    if (candidates.size() < 2 || is_chosen) return;
    const Graph alone = excerpt(*graph_, {node}, {node}, node.outputs);
    const auto add_options = [&](std::vector<Option>& options, bool long_shots) {
      for (const Candidate& candidate : candidates) {
        if (candidate.is_long_shot == long_shots && candidate.make())
          options.push_back({candidate.name, alone, {{key, candidate.name}}});
      }
    };
    std::vector<Option> options;
    add_options(options, false);
    const std::string subject = format_as(signature);
    std::string winner = options.empty() ? "" : harness_.fastest(subject, options);
    if (options.empty() || winner == options[0].name) {
      options.resize(std::min<size_t>(options.size(), 1));
      add_options(options, true);
      winner = harness_.fastest(subject, options);
    }
    choose(key, winner);
  }

  // Each side runs with its own fastest kernels.
  bool choose_rewrite(const Rewrite& change) {
    const std::string key = key_of(*graph_, change);
    if (!choices_->contains(key) && has_kernels_for(*graph_, change, *backend_)) {
      Values results;
      // The convolutions before and after a rewrite come in the same order.
      auto convolutions = change.before | std::views::filter([](const Node& node) { return flops_of(node.op) > 0; });
      for (auto earlier = convolutions.begin(); const Node& node : change.after) {
        if (flops_of(node.op) > 0) inherit_kernel(*earlier++, node);
        choose_kernel(node);
        results.insert(results.end(), node.outputs.begin(), node.outputs.end());
      }
      std::erase_if(results, [&](Value result) {
        const auto writes_it = [&](const Node& node) { return std::ranges::count(node.outputs, result) > 0; };
        return std::ranges::count(change.uncompared, result) > 0 || std::ranges::none_of(change.before, writes_it);
      });
      const Option apart{kApart, excerpt(*graph_, change.before, change.before, results), *choices_};
      const Option fused{kFused, excerpt(*graph_, change.after, change.before, results), *choices_,
                         allowance_for(change)};
      choose(key, harness_.fastest(format_as(signature_of(*graph_, change.after[0])), {apart, fused}));
    }
    return choices_->contains(key) && choices_->at(key) == kFused;
  }

  KernelChoices found;

 private:
  // Rewrites are judged one at a time. Around a depthwise convolution, those that save memory lead to others, which
  // win the time back.
  double allowance_for(const Rewrite& change) const {
    if (!change.saves_memory) return 1;
    const bool is_depthwise = std::ranges::any_of(change.after, [](const Node& node) {
      const auto* op = std::get_if<FusedConvolution>(&node.op);
      return op != nullptr && op->shape.groups == op->shape.inputs;
    });
    return std::pow(backend_->allowance_for_memory(), is_depthwise ? 2 : 1);
  }

  void choose(const std::string& key, const std::string& answer) { (*choices_)[key] = found[key] = answer; }

  // A fused op inherits the fastest kernel of the plain op. Timing the rewrite then checks the result.
  void inherit_kernel(const Node& from, const Node& to) {
    const auto known = choices_->find(key_of(signature_of(*graph_, from)));
    const OpSignature signature = signature_of(*graph_, to);
    if (known == choices_->end() || choices_->contains(key_of(signature))) return;
    for (const Candidate& candidate : candidates_for(signature, *backend_)) {
      if (candidate.name == known->second && !candidate.is_rank) choose(key_of(signature), candidate.name);
    }
  }

  const Graph* graph_;
  Backend* backend_;
  KernelChoices* choices_;
  TimingHarness harness_;
};

}  // namespace

std::string to_text(const KernelChoices& choices) {
  std::string text;
  for (const auto& [key, name] : choices) text += fmt::format("{}\t{}\n", key, name);
  return text;
}

KernelChoices choices_in(std::string_view text) {
  KernelChoices choices;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    choices.insert(std::pair<std::string, std::string>(absl::StrSplit(line, '\t')));
  }
  return choices;
}

KernelChoices cached_choices(const Backend& backend) {
  return choices_in(read_cache(cache_file(backend)).value_or(""));
}

int tune(const Graph& graph, Backend& backend, KernelChoices& choices) {
  std::set<std::string> open = open_questions(graph, backend, choices);
  const int64_t questions = std::ssize(open);
  Progress progress("Tuning", questions);
  const auto start = [&](const std::string& key) {
    progress.show(questions - std::ssize(open));
    open.erase(key);
  };
  Graph rewritten = graph;
  Tuner tuner(rewritten, backend, choices, questions);
  for (const Node& node : graph.nodes()) {
    start(key_of(signature_of(graph, node)));
    tuner.choose_kernel(node);
  }
  rewrite(rewritten, [&](const Rewrite& change) {
    start(key_of(rewritten, change));
    return tuner.choose_rewrite(change);
  });
  if (!tuner.found.empty()) add_to_cache(backend, tuner.found);
  return tuner.found.size();
}

bool is_faster(Backend& other, Backend& usual, const Graph& graph) {
  constexpr int64_t kSampled = 8;
  constexpr double kClearly = 1.03;
  std::vector<Node> all, sample;
  std::ranges::copy_if(graph.nodes(), std::back_inserter(all), [](const Node& node) { return flops_of(node.op) > 0; });
  std::string key = fmt::format("Against {}", other.facts());
  const int64_t count = std::min(kSampled, std::ssize(all));
  for (int64_t i = 0; i < count; ++i) {
    sample.push_back(all[std::ssize(all) * i / count]);
    key += "; " + key_of(signature_of(graph, sample.back()));
  }
  if (const KernelChoices known = cached_choices(usual); known.contains(key)) return known.at(key) == "faster";
  double usual_seconds = 0, other_seconds = 0;
  for (const Node& node : sample) {  // They take turns, so that a noisy moment does not decide.
    const std::optional<double> first = seconds_for(graph, node, usual), second = seconds_for(graph, node, other);
    if (first && second) usual_seconds += *first, other_seconds += *second;
  }
  const bool wins = kClearly * other_seconds < usual_seconds;
  if (usual_seconds > 0) add_to_cache(usual, {{key, wins ? "faster" : "slower"}});
  return wins;
}

}  // namespace cnnbench
