#include "train/run.h"

#include <cmath>

#include "backend/tuner.h"
#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"
#include "data/data_set.h"
#include "train/efficiency.h"
#include "train/loop.h"
#include "train/plan.h"

namespace cnnbench {
namespace {

int64_t epoch_size_of(const Config& config, const Source* source) {
  if (source != nullptr) return source->size();
  return config.model->data_name == "cifar10" ? 50'000 : 1'281'167;
}

// Fills in what depends on the number of examples.
void resolve_length(Config& config, int64_t epoch_size) {
  const int64_t batch = config.network.batch;
  if (config.epochs) {
    config.timed_steps = std::max<int64_t>(static_cast<int64_t>(*config.epochs * epoch_size + batch - 1) / batch, 1);
  }
  config.flags["num_batches"] = config.header.steps = config.timed_steps;
  config.header.epochs = 1.0 * config.timed_steps * batch / epoch_size;
}

void log_setup(const Config& config, const Backend& backend) {
  const bool native = backend.has_arithmetic_for(config.network.dtype) && config.precision_name != "tf32";
  log_field("Precision",
            native
                ? config.precision_name
                : fmt::format("{0} asked for; this CPU has no {0} arithmetic, so it computes in fp32{1}",
                              config.precision_name, size_of(config.network.dtype) == 2 ? " and stores 16 bits" : ""));
  log_field("Kernels", fmt::format("{}, {}, {} thread{}", config.kernels_name, backend.facts()["instruction_set"],
                                   config.threads, config.threads == 1 ? "" : "s"));
}

void log_memory(const Plan& plan, int64_t available) {
  log_field("Memory",
            fmt::format("{} planned, {} available", format_bytes(plan.total_bytes()), format_bytes(available)));
}

void log_plan(const Config& config, const Plan& plan) {
  const auto part = [](int64_t bytes, std::string_view what) {
    log_field("", fmt::format("{:>10}  {}", format_bytes(bytes), what));
  };
  part(plan.program.workspace_bytes, "activations and scratch space");
  part(plan.step.store.bytes(), "weights, gradients, optimizer state and the batch");
  part(plan.input_bytes, "input buffers");
  part(Plan::kProgramBytes, "the program");

  double flops = 0;
  std::map<std::string, int> launches;
  for (const Launch& launch : plan.program.launches) {
    flops += launch.flops;
    ++launches[fmt::format("{:<36} {}", launch.op_type, launch.kernel.name)];
  }
  log_field("Step", fmt::format("{} launches, {:.2f} GFLOP an image; default kernels, before any tuning:",
                                plan.program.launches.size(), flops / config.network.batch / 1e9));
  for (const auto& [kernel, count] : launches) log_field("", fmt::format("{:>10}  {}", count, kernel));
}

// The plan with the fastest kernels, unless their scratch space would not fit.
Plan tuned_plan(const Config& config, Backend& backend, Plan plan, int64_t available) {
  if (config.kernels != KernelSet::kTuned) return plan;
  const Stopwatch stopwatch;
  KernelChoices choices = cached_choices(backend);
  if (const int tuned = tune(plan.step.graph, backend, choices); tuned > 0) {
    log_field("Tuning",
              fmt::format("chose {} kernels in {:.1f} s, and saved them for later runs", tuned, stopwatch.seconds()));
  }
  Plan faster = make_plan(config, backend, choices);
  if (faster.total_bytes() <= available) return faster;
  print_notice("the fastest kernels need more memory than is available, so the default ones run.");
  return plan;
}

std::unique_ptr<Input> open_input(const Config& config, const Source* source) {
  const Random random = Random(config.seed) / "input";
  if (source != nullptr) return std::make_unique<Loader>(*source, loader_options(config), random);
  return make_synthetic_input({config.network.batch, config.network.image_size, config.network.classes}, random);
}

RunRecord start_record(const Config& config, const Backend& backend, const Plan& plan) {
  RunRecord record{.config = config.flags, .global_batch = config.network.batch, .planned_bytes = plan.total_bytes()};
  for (const auto& [name, fact] : backend.facts()) record.system[name] = fact;
  record.system["threads"] = int64_t{config.threads};
  record.system["host"] = host_name();
  record.system["compiler"] = std::string(__VERSION__);
  record.system["native_precision"] = backend.has_arithmetic_for(config.network.dtype);
  return record;
}

}  // namespace

void run(Config config) {
  const Stopwatch since_start;
  set_thread_count(config.threads);
  const std::unique_ptr<Backend> backend = make_cpu_backend(config.kernels);
  const int64_t available = backend->available_bytes();
  Plan plan = plan_within(config, *backend, available);
  if (!config.result_file.empty() && !config.dry_run) AtomicFile{config.result_file};  // Fail now, not hours from now.
  const std::unique_ptr<Source> source =
      config.data_dir.empty() ? nullptr : open_source(config.data_dir, Split::kTraining, config.network.classes);
  const Schedule schedule{config.rate, config.model->schedule, epoch_size_of(config, source.get()),
                          config.network.batch};
  resolve_length(config, schedule.epoch_size);

  log_header(config.header);
  log_setup(config, *backend);
  if (config.dry_run) {
    log_memory(plan, available);
    return log_plan(config, plan);
  }

  log_line("Generating training model");
  plan = tuned_plan(config, *backend, std::move(plan), available);
  log_memory(plan, available);
  RunRecord record = start_record(config, *backend, plan);

  log_line("Initializing graph");
  Trainer trainer(*backend, plan.step, std::move(plan.program));
  trainer.initialize(Random(config.seed) / "weights");
  std::unique_ptr<Input> input = open_input(config, source.get());
  Loop loop(config, schedule, trainer, *input, record, since_start);
  loop.run();
  input.reset();  // Its reading ahead would disturb the measurement below.

  record.efficiency = judge_efficiency(trainer.program(), loop.launch_seconds(), record.steps,
                                       backend->measure_peak_flops(config.network.dtype));
  record.peak_bytes = peak_resident_bytes();
  log_closing(record);
  if (!config.result_file.empty()) write_file(config.result_file, to_json(record));
}

}  // namespace cnnbench
