#include "backend/tuning/timing_harness.h"

#include <algorithm>
#include <utility>

#include "backend/tuning/experiment.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

constexpr double kMostSecondsForRounds = 0.03;
constexpr double kSecondsForAllRounds = 4;

struct Runner {
  const Option* option;
  Experiment::TimedProgram timed;

  double seconds() const { return timed.seconds / option->allowance; }
};

// Runs the rounds after the first. The runners take turns, so that a noisy moment does not decide the winner.
void run_more_rounds(std::vector<Runner>& runners, double seconds) {
  constexpr double kHopeless = 1.25;  // A runner that is this many times slower than the best is dropped.
  constexpr int kMostRounds = 20;
  const Stopwatch stopwatch;
  for (int round = 1; round < kMostRounds && stopwatch.seconds() < seconds; ++round) {
    const double limit = kHopeless * std::ranges::min_element(runners, {}, &Runner::seconds)->seconds();
    // A first run also pays for cold code, which dominates the time of a small op.
    const bool is_telling = round > 1 || limit > 2 * kMostSecondsForRounds / kMostRounds;
    const auto stays = [&](const Runner& runner) { return !is_telling || runner.seconds() <= limit; };
    if (std::ranges::count_if(runners, stays) == 1) break;
    for (Runner& runner : runners) {
      if (stays(runner)) runner.timed.time();
    }
  }
}

// Long runs vary little, and another round of them would add much to the tuning time.
bool is_clear_winner(const Runner& runner, const std::vector<Runner>& all) {
  constexpr double kLongSeconds = 0.01, kClearly = 1.05;
  return runner.seconds() > kLongSeconds && std::ranges::all_of(all, [&](const Runner& other) {
           return &other == &runner || other.seconds() > kClearly * runner.seconds();
         });
}

}  // namespace

TimingHarness::TimingHarness(Backend& backend, int64_t races)
    : backend_(&backend),
      seconds_for_rounds_(std::min(kMostSecondsForRounds, kSecondsForAllRounds / std::max<int64_t>(races, 1))) {}

Buffer TimingHarness::memory_for(int64_t bytes) {
  if (bytes > memory_bytes_) {
    memory_.reset();
    memory_ = backend_->allocate(memory_bytes_ = bytes);
  }
  return memory_;
}

std::optional<double> TimingHarness::seconds_of(const Option& option) {
  StoreMap map;
  Program program = compile(option.graph, *backend_, option.choices, map);
  if (Experiment::bytes_for(map, program.workspace_bytes) > backend_->available_bytes() + memory_bytes_)
    return std::nullopt;
  Experiment experiment(*backend_, option.graph, map, memory_for(map.bytes() + program.workspace_bytes));
  Experiment::TimedProgram timed = experiment.enter(std::move(program));
  timed.time();
  timed.time();
  return timed.seconds;
}

std::string TimingHarness::fastest(const std::string& subject, const std::vector<Option>& options) {
  const int64_t available = backend_->available_bytes() + memory_bytes_;
  StoreMap map;
  std::vector<std::pair<const Option*, Program>> programs;
  int64_t workspace_bytes = 0;
  for (const Option& option : options) {
    Program program = compile(option.graph, *backend_, option.choices, map);
    if (Experiment::bytes_for(map, program.workspace_bytes) > available) {
      if (programs.empty()) return option.name;
      continue;
    }
    workspace_bytes = std::max(workspace_bytes, program.workspace_bytes);
    programs.emplace_back(&option, std::move(program));
  }
  if (programs.size() == 1) return programs[0].first->name;

  Experiment experiment(*backend_, options[0].graph, map, memory_for(map.bytes() + workspace_bytes));
  std::vector<Runner> runners;
  for (auto& [option, program] : programs) {
    try {
      runners.push_back({option, experiment.enter(std::move(program))});
    } catch (const KernelRefused& refusal) {
      if (runners.empty() && option == programs.back().first) throw;
      backend_->stream(Lane::kMain).synchronize();  // This throws if the device can no longer be used.
      print_notice(fmt::format("not using the kernel '{}' on {}: {}", option->name, subject, refusal.what()));
    }
  }

  const Option* standard = runners[0].option;
  if (runners.size() == 1) return standard->name;
  experiment.run_afresh(runners[0].timed);
  const std::vector<Experiment::Digest> expected = experiment.results();
  for (Runner& runner : std::span(runners).subspan(1, runners.size() - 2)) runner.timed.time();
  // The last runner is the most likely winner, and then the check needs no extra run.
  Runner& last = runners.back();
  experiment.run_afresh(last.timed);
  const bool leads = &*std::ranges::min_element(runners, {}, &Runner::seconds) == &last;
  const Option* checked = leads && experiment.agree(expected, experiment.results()) ? last.option : standard;
  if (!is_clear_winner(last, runners)) run_more_rounds(runners, seconds_for_rounds_);

  std::ranges::stable_sort(runners, {}, &Runner::seconds);
  for (auto& [option, timed] : runners) {
    if (option == standard || option == checked) return option->name;
    experiment.run_afresh(timed);
    if (experiment.agree(expected, experiment.results())) return option->name;
    print_notice(fmt::format("not using the kernel '{}', which disagrees with '{}' on {}.", option->name,
                             standard->name, subject));
  }
  return standard->name;
}

}  // namespace cnnbench
