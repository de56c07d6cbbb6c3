// Estimates how evenly a training step would split among more threads than this machine has.
//
// One thread runs each part of each parallel loop in turn, and times it. A launch is then estimated to take its serial
// time, and the slowest part of each loop. That leaves out memory bandwidth and the wait at the end of each loop. Only
// our own kernels are used, because oneDNN's loops cannot be timed in this way.

#include <algorithm>
#include <numeric>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "backend/cpu/host_backend.h"
#include "backend/cpu/page_homes.h"
#include "backend/tuning/tuner.h"
#include "base/host.h"
#include "step/trainer.h"

namespace cnnbench {
namespace {

constexpr int kRounds = 3;  // Each time is the least of so many, because noise would otherwise decide the slowest part.

struct LaunchTimes {
  double serial = INFINITY;
  std::vector<double> parts;

  double work() const { return std::reduce(parts.begin(), parts.end(), serial); }
  double estimate(int threads) const {
    double seconds = serial;
    for (auto loop = parts.begin(); loop != parts.end(); loop += threads)
      seconds += *std::max_element(loop, loop + threads);
    return seconds;
  }
};

// A model's step, compiled for some number of threads.
class TimedStep {
 public:
  TimedStep(const PlanOptions& options, const KernelChoices& choices, int threads)
      : backend_(open(threads)), trainer_(*backend_, make_plan(options, *backend_, choices)) {
    trainer_.initialize(Random(1), options.step);
    std::span<float> images = trainer_.images_on_host(Phase::kTraining);
    fill_truncated_normal(images, Random(2), 0, 1);
  }

  static std::unique_ptr<Backend> open(int threads) {
    set_thread_count(threads);
    return std::make_unique<cpu::HostBackend>(KernelSet::kTuned);
  }

  const Program& program() const { return trainer_.program(Phase::kTraining); }

  void time() {
    const PartTimer timer;
    trainer_.trace_next_step();
    trainer_.train({}, 0);
    launches.resize(program().launches.size() - program().prologue);
    auto part = timer.parts.begin();
    for (size_t i = 0; i < launches.size(); ++i) {
      const Interval whole = trainer_.launch_times()[program().prologue + i];
      std::vector<double>& least = launches[i].parts;
      double serial = whole.seconds();
      while (part != timer.parts.end() && part->start < whole.start) ++part;
      for (size_t j = 0; part != timer.parts.end() && part->start < whole.end; ++part, ++j) {
        if (j == least.size()) least.push_back(INFINITY);
        least[j] = std::min(least[j], part->seconds());
        serial -= part->seconds();
      }
      launches[i].serial = std::min(launches[i].serial, serial);
    }
  }

  std::vector<LaunchTimes> launches;

 private:
  std::unique_ptr<Backend> backend_;
  Trainer trainer_;
};

void print_worst(const TimedStep& step, int threads, double total) {
  struct Loss {
    const Launch* first;
    int count;
    double seconds, even;
  };
  std::map<std::tuple<std::string, std::string, int64_t, int64_t>, Loss> kinds;
  for (size_t i = 0; i < step.launches.size(); ++i) {
    const Launch& launch = step.program().launches[step.program().prologue + i];
    Loss& loss = kinds[{launch.label, launch.kernel.name, launch.flops, launch.outputs[0].bytes}];
    loss = {loss.first ? loss.first : &launch, loss.count + 1, loss.seconds + step.launches[i].estimate(threads),
            loss.even + step.launches[i].work() / threads};
  }
  std::vector<Loss> worst;
  worst.reserve(kinds.size());
  for (const auto& [kind, loss] : kinds) worst.push_back(loss);
  std::ranges::sort(worst, {}, [](const Loss& loss) { return loss.even - loss.seconds; });
  worst.resize(std::min<size_t>(worst.size(), 12));
  constexpr const char* kRow = "  {:<28}{:>6} {:<24}{:>8}{:>14}  {}\n";
  fmt::print(kRow, "Layer", "Alike", "Op", "Balance", "Step's loss", "Kernel");
  for (const auto& [launch, count, seconds, even] : worst) {
    fmt::print(kRow, launch->layer, count, launch->label, fmt::format("{:.0f}%", 100 * even / seconds),
               fmt::format("{:.1f}%", 100 * (seconds - even) / total), launch->kernel.name);
  }
}

void estimate(const Model& model, int64_t batch, int threads) {
  const PlanOptions options{
      .model = &model, .network = {batch, model.image_size, 1001}, .step = {.optimizer = {Optimizer::Rule::kMomentum}}};
  const std::unique_ptr<Backend> usual = TimedStep::open(usable_cores());
  KernelChoices choices = cached_choices(*usual);
  tune(make_plan(options, *usual, {}).graphs.at(Phase::kTraining), *usual, choices);

  TimedStep one(options, choices, 1), many(options, choices, threads);
  for (int round = 0; round < kRounds; ++round) one.time(), many.time();
  double alone = 0, work = 0, together = 0;
  int64_t loops = 0;
  for (const LaunchTimes& launch : one.launches) alone += launch.work();
  for (const LaunchTimes& launch : many.launches)
    work += launch.work(), together += launch.estimate(threads), loops += launch.parts.size() / threads;

  fmt::print("{}, batch {}, {} threads: the estimated parallel efficiency is {:.0f}%.\n", model.name, batch, threads,
             100 * alone / threads / together);
  fmt::print(
      "  One thread takes {:.0f} ms. The split makes that {:.2f} times as much work, with a balance of {:.0f}%.\n",
      1e3 * alone, work / alone, 100 * work / threads / together);
  fmt::print("  The estimate is {:.1f} ms. It leaves out the waits at the ends of {} loops.\n", 1e3 * together, loops);
  for (const int nodes : {2, 4}) {
    const cpu::PageHomes homes(many.program(), node_of_each_thread(NumaNodes(nodes, {0}), threads));
    fmt::print("  On {} NUMA nodes, {:.0f}% of the work space's traffic would be local.\n", nodes,
               100 * homes.local_share);
  }
  print_worst(many, threads, together);
}

void estimate_each(std::vector<std::string_view> arguments) {
  if (arguments.empty()) arguments = {"resnet50_v1.5:64:64", "efficientnet_b0:64:64"};
  for (const std::string_view argument : arguments) {
    const std::vector<std::string> words = absl::StrSplit(argument, ':');
    int batch = 0, threads = 0;
    if (words.size() != 3 || !absl::SimpleAtoi(words[1], &batch) || !absl::SimpleAtoi(words[2], &threads) ||
        std::min(batch, threads) < 1)
      throw UserError("./dev balance takes MODEL:BATCH:THREADS, such as resnet50:64:64, not '{}'.", argument);
    estimate(find_model(words[0], "imagenet"), batch, threads);
  }
}

}  // namespace
}  // namespace cnnbench

int main(int argc, char** argv) try { cnnbench::estimate_each({argv + 1, argv + argc}); } catch (...) {
  cnnbench::exit_with_error(cnnbench::describe_current_exception());
}
