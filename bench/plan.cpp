// Counts the work of a training step on a GPU that this machine need not have.
//
// The real back end compiles the step with every fusion that cuDNN offers for the GPU's profile. It then queues the
// step on the emulated GPU, which counts the calls and runs nothing. The bytes are those of Launch::moved_bytes(), so
// they leave out what the GPU's cache would save.

#include <algorithm>
#include <cstdlib>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <fmt/ranges.h>

#include "backend/platform.h"
#include "comm/thread_team.h"
#include "emulator/tally.h"
#include "run/lockstep.h"

namespace cnnbench {
namespace {

constexpr const char* kUsage =
    "usage: ./dev bench --plan=GPU [--model=resnet50_v1.5] [--batch_size=256] [--precision=fp16] [--fusions=all|none]";

using PlanFlags = std::map<std::string, std::string>;

PlanFlags parse(const std::vector<std::string_view>& arguments) {
  PlanFlags flags{{"--plan", ""},
                  {"--model", "resnet50_v1.5"},
                  {"--batch_size", "256"},
                  {"--precision", "fp16"},
                  {"--fusions", "all"}};
  for (const std::string_view argument : arguments) {
    const std::pair<std::string, std::string> flag = absl::StrSplit(argument, absl::MaxSplits('=', 1));
    if (!flags.contains(flag.first) || flag.second.empty())
      throw UserError("'{}' is not understood.\n{}", argument, kUsage);
    flags[flag.first] = flag.second;
  }
  if (flags["--fusions"] != "all" && flags["--fusions"] != "none") throw UserError("--fusions must be all or none.");
  return flags;
}

const Platform& emulate(const std::string& gpu) {
  std::set<std::string> known;
  for (const auto& entry : std::filesystem::directory_iterator(PROFILES)) known.insert(entry.path().stem());
  if (!known.contains(gpu))
    throw UserError("there is no profile for --plan={}. Choose from {}.", gpu, fmt::join(known, ", "));
  setenv("EMULATED_GPU", gpu.c_str(), 1);
  setenv("EMULATED_GPU_BYTES", "1000000000000", 1);
  setenv("EMULATED_FAULT", "runs_nothing", 1);
  const Gpus gpus = find_gpus(EMULATOR);
  if (gpus.count == 0) throw UserError("{}", fmt::join(gpus.missing, " "));
  return *gpus.platform;
}

// Each op also gets the kernel that moves the least, where its candidates differ in more than their engine.
KernelChoices every_fusion(Graph graph, const Backend& backend) {
  KernelChoices choices = choose_every_rewrite(graph, backend);
  std::set<std::string> converted;  // A layout costs nothing if an earlier op has made it.
  for (const Node& node : graph.nodes()) {
    const OpSignature signature = signature_of(graph, node);
    if (signature.is<View>()) continue;
    std::optional<Kernel> best;
    const auto cost = [&](const Kernel& kernel) {
      int64_t bytes = kernel.extra_bytes;
      for (const auto& [input, layout] : kernel.input_layouts)
        bytes += converted.contains(layout.id) ? 0 : 2 * layout.bytes;
      return bytes;
    };
    for (const Candidate& candidate : candidates_for(signature, backend)) {
      const auto kernel = !candidate.is_rank || candidate.name.ends_with("#1") ? candidate.make() : std::nullopt;
      if (!kernel || (best && cost(*kernel) >= cost(*best))) continue;
      best = kernel;
      choices[key_of(signature)] = candidate.name;
    }
    if (!best) throw NoKernel(signature);
    for (const auto& [input, layout] : best->input_layouts) converted.insert(layout.id);
  }
  return choices;
}

struct Count {
  int64_t bytes = 0;
  int64_t flops = 0;
  int64_t launches = 0;
  int64_t waits = 0;

  void add(const Count& other) {
    bytes += other.bytes, flops += other.flops, launches += other.launches, waits += other.waits;
  }
};

Count count_calls(absl::FunctionRef<void()> work) {
  void* module = dlopen(EMULATOR "/libcnnbench_cuda.so", RTLD_NOW | RTLD_NOLOAD);
  const auto tally = reinterpret_cast<decltype(&emulated_tally)>(dlsym(module, "emulated_tally"));
  const emulator::Tally before = *tally();
  work();
  const emulator::Tally after = *tally();
  return {.launches = after.launches - before.launches,
          .waits = after.blocking_calls + after.waits_with_work_queued - before.blocking_calls -
                   before.waits_with_work_queued};
}

std::map<std::string, Count> count_each_op(const Trainer& trainer) {
  const Program& program = trainer.program(Phase::kTraining);
  const Buffer workspace = trainer.backend().allocate(program.workspace_bytes);
  const std::vector<Task> tasks = program.bind([&](const Address& address) {
    return (address.space == Address::Space::kStore ? trainer.store().data() : workspace.get()) + address.offset;
  });
  std::map<std::string, Count> counts;
  for (size_t i = program.prologue; i < tasks.size(); ++i) {
    const Launch& launch = program.launches[i];
    Count& count = counts[launch.label];
    count.add(count_calls([&] { tasks[i](trainer.backend().stream(Lane::kMain)); }));
    count.add({launch.moved_bytes(), launch.flops});
  }
  return counts;
}

// The first step records the launches, and the second fills the queue.
Count count_between_steps(Trainer& trainer, const NetworkOptions& network) {
  ThreadTeam alone(1, nullptr);
  const auto input = make_synthetic_input({network.batch, network.image_size, network.classes}, Random(1));
  RunAhead steps(alone.member(0), trainer, *input);
  const auto step = [&] { steps.step([&](int64_t) { trainer.start_training({0}, 0); }, trainer.can_run_ahead()); };
  for (int i = 0; i < 3; ++i) step();
  return count_calls(step);
}

void print_table(const std::map<std::string, Count>& counts) {
  std::vector<std::pair<std::string, Count>> rows(counts.begin(), counts.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.bytes; });
  Count total;
  for (const auto& [label, count] : rows) total.add(count);
  rows.emplace_back("All", total);
  fmt::print("{:<36} {:>8} {:>9} {:>9} {:>11}\n", "Op", "GB", "GFLOP", "Launches", "Host waits");
  for (const auto& [label, count] : rows)
    fmt::print("{:<36} {:>8.2f} {:>9.1f} {:>9} {:>11}\n", label, count.bytes / 1e9, count.flops / 1e9, count.launches,
               count.waits);
  fmt::print("total: {:.1f} GB\n", total.bytes / 1e9);
}

void count_step(PlanFlags flags) {
  const Model& model = find_model(flags["--model"], "imagenet");
  int64_t batch = 0;
  if (!absl::SimpleAtoi(flags["--batch_size"], &batch) || batch < 1 || batch > 4096)
    throw UserError("--batch_size must be from 1 to 4096.");
  const Platform& platform = emulate(flags["--plan"]);
  const auto* precision = std::ranges::find(kPrecisions, flags["--precision"], &Precision::name);
  if (precision == std::end(kPrecisions) || !platform.traits_of(0).has(*precision))
    throw UserError("the {} has no --precision={}.", flags["--plan"], flags["--precision"]);

  const std::unique_ptr<Backend> backend = platform.open({.tf32 = precision->is_tf32});
  PlanOptions options{
      &model, {batch, model.image_size, model.default_classes(), precision->dtype}, {{Phase::kTraining, batch}}};
  options.step.optimizer.rule = Optimizer::Rule::kMomentum;
  Plan plan = make_plan(options, *backend, {});
  if (flags["--fusions"] == "all")
    plan = make_plan(options, *backend, every_fusion(plan.graphs.at(Phase::kTraining), *backend));

  Trainer trainer(*backend, plan);
  std::map<std::string, Count> counts = count_each_op(trainer);
  counts["Between steps"] = count_between_steps(trainer, options.network);
  fmt::print("{} at batch {} in {}, with momentum, on the {} profile. These are counts, not speeds.\n", model.name,
             batch, precision->name, flags["--plan"]);
  print_table(counts);
}

}  // namespace
}  // namespace cnnbench

int main(int argc, char** argv) try { cnnbench::count_step(cnnbench::parse({argv + 1, argv + argc})); } catch (...) {
  cnnbench::exit_with_error(cnnbench::describe_current_exception());
}
