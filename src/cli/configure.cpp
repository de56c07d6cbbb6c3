#include "cli/configure.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "cli/checkpoint_flags.h"
#include "cli/configure_job.h"
#include "cli/configure_parts.h"
#include "cli/devices.h"
#include "cli/model_file_flags.h"
#include "cli/pretrained_flags.h"
#include "cli/quantities.h"

namespace cnnbench {
namespace {

void check_support(const Flags& flags) {
  for (const Flag& flag : all_flags()) {
    if (flag.support == Support::kRefused && flags.is_changed(flag.name))
      throw UserError("--{} is not offered. {}", flag.name, flag.help);
    const bool lists_predictions = flag.name == "out" && flags.get<bool>("eval");
    if (flag.support == Support::kOtherCommands && flags.is_changed(flag.name) && !lists_predictions)
      throw UserError("--{} is only for other commands. A run writes to --result_file and --train_dir. {}", flag.name,
                      flag.help);
  }
}

void configure_device(Flags& flags, Config& config) {
  config.kernels = KernelSet(std::ranges::find(kKernelSetNames, flags.text("kernels")) - kKernelSetNames.begin());
  if (runs_in_int8(flags, config) && !allows_device(flags, "cpu"))
    throw UserError("int8 runs only on the CPU. Leave --device out.");
  config.platform = runs_in_int8(flags, config) ? &cpu_platform() : &choose_platform(flags);
  if (config.platform->takes_bytes && config.reads_pictures()) {
    const Normalization& normalization = config.preprocessing.normalization;
    config.network.from_bytes = ScalePixels{normalization.mean, normalization.deviation};
  }
  config.threads = {static_cast<int>(flags.find<int64_t>("num_intra_threads").value_or(0)),
                    static_cast<int>(flags.find<int64_t>("datasets_num_private_threads").value_or(0))};
  flags.resolved["device"] = std::string(config.platform->name);
}

void configure_length(Flags& flags, Config& config) {
  const auto steps = flags.find_positive<int64_t>("num_batches");
  config.epochs = flags.find_positive<double>("num_epochs");
  if (steps && config.epochs) throw UserError("give --num_batches or --num_epochs, not both.");
  config.timed_steps = steps.value_or(100);
  const int64_t threshold = flags.find<int64_t>("autotune_threshold").value_or(1);
  config.warmup_steps =
      flags.find<int64_t>("num_warmup_batches").value_or(std::max<int64_t>(10, 5 * threshold * threshold));
  if (config.mode == Mode::kEvaluate) config.warmup_steps = 0;
  flags.resolved["num_warmup_batches"] = config.warmup_steps;
}

void configure_duration(Flags& flags, Config& config) {
  config.duration = seconds_in(flags, "duration");
  if (!config.duration) return;
  exclude_each_other(flags, "duration", "eval");
  if (config.job.is_asynchronous)
    throw UserError("--duration does not work with asynchronous workers. Give --num_batches instead.");
  if (config.epochs || flags.find<int64_t>("num_batches") > 0) return;
  if (config.rate.curve != RateOptions::Curve::kNone)
    throw UserError("this run's learning rate falls until its last step, so give --num_batches or --num_epochs too.");
  config.timed_steps = kEndless;
}

void configure_saving(Flags& flags, Config& config) {
  constexpr int64_t kRealDataSeconds = 30 * 60;
  SaveOptions& saving = config.saving;
  saving.every_steps = flags.find<int64_t>("save_model_steps").value_or(0);
  saving.every_seconds = flags.get<int64_t>("save_model_secs");
  saving.keep = flags.get<int64_t>("max_ckpts_to_keep");
  if (saving.every_steps > 0 && saving.every_seconds > 0)
    throw UserError("give --save_model_secs or --save_model_steps, not both.");
  if (saving.train_dir.empty() && saving.every_steps + saving.every_seconds > 0)
    print_notice("nothing is saved without --train_dir.");
  if (config.data && saving.every_steps == 0 && !flags.given.contains("save_model_secs")) {
    flags.resolved["save_model_secs"] = saving.every_seconds = kRealDataSeconds;
  }
}

void configure_monitor(Flags& flags, Config& config) {
  MonitorOptions& monitor = config.monitor;
  monitor = {.summary_verbosity = flags.get<int64_t>("summary_verbosity"),
             .summary_steps = flags.get<int64_t>("save_summaries_steps"),
             .benchmark_log_dir = flags.text("benchmark_log_dir"),
             .test_id = flags.find<std::string>("benchmark_test_id")};
  if (config.mode == Mode::kEvaluate) {
    monitor.events_dir = flags.is_changed("eval_dir")
                             ? std::filesystem::path(flags.text("eval_dir"))
                             : std::filesystem::temp_directory_path() / "tf_cnn_benchmarks/eval";
  } else if (config.mode == Mode::kTrain) {
    const bool summaries =
        monitor.summary_verbosity > 0 && monitor.summary_steps > 0 && !config.saving.train_dir.empty();
    if (summaries || config.evaluates()) monitor.events_dir = config.saving.train_dir;
    if (!summaries && monitor.summary_verbosity + monitor.summary_steps > 0) {
      print_notice("summaries need all of --train_dir, --summary_verbosity and --save_summaries_steps.");
    }
  }
}

// As the original names them: all ranks' under Horovod, and else this process's.
std::string device_list(const Flags& flags, const Config& config) {
  const JobOptions& job = config.job;
  const bool is_horovod = flags.text("variable_update") == "horovod";
  const std::string prefix = job.cluster  ? fmt::format("/job:worker/replica:0/task:{}", job.cluster->index)
                             : is_horovod ? "horovod"
                                          : "";
  std::vector<std::string> names(is_horovod ? job.replicas() : job.replicas_in_process);
  for (size_t i = 0; i < names.size(); ++i) names[i] = fmt::format("'{}/{}:{}'", prefix, config.platform->name, i);
  return fmt::format("[{}]", fmt::join(names, ", "));
}

std::string mode_name(const Config& config) {
  if (config.mode == Mode::kTrain) return config.evaluates() ? "training + evaluation" : "training";
  return config.mode == Mode::kEvaluate ? "evaluation" : "forward only";
}

void configure_output(Flags& flags, Config& config) {
  config.dry_run = flags.get<bool>("dry_run");
  config.profile = flags.get<bool>("profile");
  config.display_every = flags.get<int64_t>("display_every");
  config.newest_step_weight = flags.find<double>("display_perf_ewma");
  config.print_accuracy = flags.get<bool>("print_training_accuracy") || config.mode == Mode::kForwardOnly;
  config.report_l2_loss = flags.text("loss_type_to_report") == "total_loss";
  config.result_file = flags.text("result_file");
  config.trace_file = flags.text("trace_file");
  if (!config.trace_file.empty() && config.mode == Mode::kEvaluate)
    print_notice("no trace is written, as --eval has no warm-up. To trace inference, use --forward_only.");
  if (!flags.get<bool>("use_chrome_trace_format")) print_notice("traces are always in Chrome's format.");
  config.header = {.model = config.model->name == "lenet" ? "lenet5" : config.model->name,
                   .dataset = fmt::format("{}{}", config.data_name, config.data ? "" : " (synthetic)"),
                   .mode = mode_name(config),
                   .batch = config.replica_batch(),
                   .global_batch = config.global_batch(),
                   .devices = device_list(flags, config),
                   .numa_bind = flags.get<bool>("use_numa_affinity"),
                   .data_format = flags.text("data_format"),
                   .rewriter_config = flags.find<std::string>("rewriter_config"),
                   .optimizer = flags.text("optimizer"),
                   .variable_update = flags.text("variable_update"),
                   .all_reduce_spec = flags.find<std::string>("all_reduce_spec")};
  config.logs_global_rate = flags.text("variable_update") == "distributed_all_reduce";
  if (config.job.cluster) config.header.sync = !config.job.is_asynchronous;
  if (config.header.variable_update == "horovod" && flags.is_changed("horovod_device"))
    config.header.horovod_device = flags.text("horovod_device");
}

void configure_mode(Flags& flags, Config& config) {
  exclude_each_other(flags, "eval", "forward_only");
  config.mode = flags.get<bool>("eval")           ? Mode::kEvaluate
                : flags.get<bool>("forward_only") ? Mode::kForwardOnly
                                                  : Mode::kTrain;
  config.saving.train_dir = flags.text("train_dir");
  if (config.mode == Mode::kTrain) config.step.parts = flags.get<int64_t>("gradient_accumulation_steps");
  flags.resolved["gradient_accumulation_steps"] = config.step.parts;
}

Config fill_config(Flags flags, Config config, absl::FunctionRef<void(Flags&)> choose = [](Flags&) {}) {
  check_support(flags);
  configure_mode(flags, config);
  configure_init_weights(flags, config);
  take_flags_from_checkpoint(flags, config);
  configure_model_file(flags, config);
  choose(flags);
  config.seed = flags.get<int64_t>("tf_random_seed");
  flags.resolved["num_gpus"] = int64_t{config.job.replicas_in_process};
  // Each may read what the ones before it set.
  for (const auto step :
       {configure_data_and_model, configure_device, configure_precision, configure_optimizer, configure_rate,
        configure_fine_tuning, configure_length, configure_duration, configure_evaluation, configure_update,
        configure_saving, configure_monitor, configure_output}) {
    step(flags, config);
  }
  config.settings = flags.resolved;
  config.settings.merge(Settings(flags.values));
  watch_task_flags(config);
  return config;
}

}  // namespace

void exclude_each_other(const Flags& flags, std::string_view first, std::string_view second) {
  if (flags.is_changed(first) && flags.is_changed(second))
    throw UserError("give --{} or --{}, not both.", first, second);
}

Config configure(const Flags& flags) { return configure(flags, configure_job(flags)); }

Config configure(Flags flags, JobOptions job) { return fill_config(std::move(flags), {.job = std::move(job)}); }

Config configure(const Flags& flags, absl::FunctionRef<void(Flags&)> choose) {
  return fill_config(flags, {.job = configure_job(flags)}, choose);
}

Config configure_classifier(Flags flags) {
  flags.set_unless_given("eval", true);
  return fill_config(std::move(flags), {.classifies = true});
}

std::optional<std::string> idle_flags_notice(const Flags& flags) {
  std::vector<std::string> idle;
  for (const Flag& flag : all_flags()) {
    if (!flags.given.contains(flag.name)) continue;
    if (flag.support == Support::kIdle) idle.push_back(fmt::format("--{}", flag.name));
    if (flag.support == Support::kNoOutput) idle.push_back(fmt::format("--{} (nothing is produced)", flag.name));
  }
  if (idle.empty()) return std::nullopt;
  return fmt::format("these flags are accepted for compatibility with tf_cnn_benchmarks, but have no effect here: {}.",
                     fmt::join(idle, ", "));
}

}  // namespace cnnbench
