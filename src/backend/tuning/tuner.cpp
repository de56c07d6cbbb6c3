#include "backend/tuning/tuner.h"

#include <algorithm>
#include <cmath>
#include <ranges>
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

class Tuner {
 public:
  Tuner(const Graph& graph, Backend& backend, KernelChoices& choices)
      : graph_(&graph), backend_(&backend), choices_(&choices), harness_(backend) {}

  void choose_kernel(const Node& node) {
    const OpSignature signature = signature_of(*graph_, node);
    const std::vector<Candidate> candidates = candidates_for(signature, *backend_);
    const std::string key = key_of(signature);
    if (candidates.size() < 2 || choices_->contains(key)) return;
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
      std::erase(results, change.altered);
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
    write_cache(cache_file(backend), to_text(tuner.found));
  }
  return tuned;
}

}  // namespace cnnbench
