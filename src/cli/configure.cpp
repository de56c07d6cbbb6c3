#include "cli/configure.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "base/host.h"
#include "cli/configure_parts.h"
#include "cli/devices.h"

namespace cnnbench {
namespace {

[[noreturn]] void not_built(std::string_view what) {
  throw UserError("{} is not built yet. 'cnnbench --help' lists what works.", what);
}

void check_support(const Flags& flags) {
  for (const FlagGroup& group : flag_groups()) {
    if (group.support != Support::kNotBuilt && group.support != Support::kRefused) continue;
    for (const Flag& flag : group.flags) {
      if (!flags.is_changed(flag.name)) continue;
      if (group.support == Support::kNotBuilt) not_built(fmt::format("--{}", flag.name));
      throw UserError("--{} is not offered. {}", flag.name, flag.help);
    }
  }
}

// algorithm[#shards], then any number of :limit:algorithm[#shards].
void check_all_reduce_spec(const std::string& spec) {
  constexpr std::string_view kAlgorithms[] = {"nccl",       "xring",      "pscpu",       "psgpu",     "nccl/xring",
                                              "nccl/rechd", "nccl/pscpu", "pscpu/pscpu", "collective"};
  const std::vector<std::string_view> fields = absl::StrSplit(spec, ':');
  const auto is_count = [](std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
  };
  bool valid = fields.size() % 2 == 1;
  for (size_t i = 0; i < fields.size() && valid; ++i) {
    const std::string_view field = fields[i];
    if (i % 2 == 1) {
      valid = is_count(field.substr(0, field.size() - (field.find_last_of("kKMGT") == field.size() - 1 ? 1 : 0)));
    } else {
      const size_t hash = field.find('#');
      valid = std::ranges::count(kAlgorithms, field.substr(0, hash)) == 1 &&
              (hash == std::string_view::npos || is_count(field.substr(hash + 1)));
    }
  }
  if (!valid) {
    throw UserError(
        "--all_reduce_spec={} is malformed. It looks like nccl or pscpu:32k:xring#2, and the algorithms are {}.", spec,
        fmt::join(kAlgorithms, ", "));
  }
}

void configure_device(const Flags& flags, Config& config) {
  const auto mode = flags.get<std::string>("variable_update");
  if (mode != "parameter_server" && mode != "replicated" && mode != "independent")
    not_built("--variable_update=" + mode);
  if (flags.is_changed("all_reduce_spec")) check_all_reduce_spec(flags.get<std::string>("all_reduce_spec"));

  config.kernels_name = flags.get<std::string>("kernels");
  config.kernels = config.kernels_name == "tuned"     ? KernelSet::kTuned
                   : config.kernels_name == "library" ? KernelSet::kLibrary
                                                      : KernelSet::kReference;

  config.gpus = choose_gpus(flags);
  if (config.gpus && config.data) {
    const Normalization& normalization = config.preprocessing.normalization;
    config.network.from_bytes = ScalePixels{normalization.mean, normalization.deviation};
  }

  const int cores = usable_cores();
  const int compute = flags.find<int64_t>("num_intra_threads").value_or(0);
  const int decoding = flags.find<int64_t>("datasets_num_private_threads").value_or(0);
  config.threads = compute > 0 ? compute : std::max(cores - (config.data ? decoding : 0), 1);
  // A GPU's step needs one thread, and leaves the others to the pictures.
  config.decoding_threads = decoding > 0  ? decoding
                            : config.gpus ? std::max(cores - 1, 1)
                                          : std::max(cores - config.threads, 0);
  config.flags["device"] = std::string(config.gpus ? "gpu" : "cpu");
  config.flags["num_intra_threads"] = int64_t{config.threads};
}

void configure_length(const Flags& flags, Config& config) {
  const int64_t steps = flags.find<int64_t>("num_batches").value_or(0);
  const double epochs = flags.find<double>("num_epochs").value_or(0);
  if (steps > 0 && epochs > 0) throw UserError("give --num_batches or --num_epochs, not both.");
  config.timed_steps = steps > 0 ? steps : 100;
  if (epochs > 0) config.epochs = epochs;
  const int64_t threshold = flags.find<int64_t>("autotune_threshold").value_or(1);
  config.warmup_steps =
      flags.find<int64_t>("num_warmup_batches").value_or(std::max<int64_t>(10, 5 * threshold * threshold));
  if (config.mode == Mode::kEvaluate) config.warmup_steps = 0;
  config.flags["num_warmup_batches"] = config.warmup_steps;
}

void configure_saving(const Flags& flags, Config& config) {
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
    config.flags["save_model_secs"] = saving.every_seconds = kRealDataSeconds;
  }
}

void configure_monitor(const Flags& flags, Config& config) {
  MonitorOptions& monitor = config.monitor;
  monitor = {.summary_verbosity = flags.get<int64_t>("summary_verbosity"),
             .summary_steps = flags.get<int64_t>("save_summaries_steps"),
             .benchmark_log_dir = flags.find<std::string>("benchmark_log_dir").value_or(""),
             .test_id = flags.find<std::string>("benchmark_test_id")};
  if (config.mode == Mode::kEvaluate) {
    monitor.events_dir = flags.is_changed("eval_dir")
                             ? std::filesystem::path(flags.get<std::string>("eval_dir"))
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

std::string mode_name(const Config& config) {
  if (config.mode == Mode::kTrain) return config.evaluates() ? "training + evaluation" : "training";
  return config.mode == Mode::kEvaluate ? "evaluation" : "forward only";
}

void configure_output(const Flags& flags, Config& config) {
  config.dry_run = flags.get<bool>("dry_run");
  config.profile = flags.get<bool>("profile");
  config.display_every = flags.get<int64_t>("display_every");
  config.newest_step_weight = flags.find<double>("display_perf_ewma");
  config.print_accuracy = flags.get<bool>("print_training_accuracy") || config.mode == Mode::kForwardOnly;
  config.report_l2_loss = flags.get<std::string>("loss_type_to_report") == "total_loss";
  config.result_file = flags.find<std::string>("result_file").value_or("");
  config.header = {.model = config.model->name == "lenet" ? "lenet5" : config.model->name,
                   .dataset = fmt::format("{}{}", config.model->data_name, config.data ? "" : " (synthetic)"),
                   .mode = mode_name(config),
                   .batch = config.network.batch,
                   .devices = config.gpus ? "['/gpu:0']" : "['/cpu:0']",
                   .numa_bind = flags.get<bool>("use_numa_affinity"),
                   .data_format = flags.get<std::string>("data_format"),
                   .rewriter_config = flags.find<std::string>("rewriter_config"),
                   .optimizer = flags.get<std::string>("optimizer"),
                   .variable_update = flags.get<std::string>("variable_update"),
                   .all_reduce_spec = flags.find<std::string>("all_reduce_spec")};
}

void configure_mode(const Flags& flags, Config& config) {
  exclude_each_other(flags, "eval", "forward_only");
  if (flags.is_changed("out"))
    throw UserError("--out belongs to 'cnnbench export'. A run writes to --result_file and --train_dir.");
  config.mode = flags.get<bool>("eval")           ? Mode::kEvaluate
                : flags.get<bool>("forward_only") ? Mode::kForwardOnly
                                                  : Mode::kTrain;
  config.seed = flags.get<int64_t>("tf_random_seed");
  config.saving.train_dir = flags.find<std::string>("train_dir").value_or("");
  config.init_weights = flags.find<std::string>("init_weights").value_or("");
}

}  // namespace

void exclude_each_other(const Flags& flags, std::string_view first, std::string_view second) {
  if (flags.is_changed(first) && flags.is_changed(second))
    throw UserError("give --{} or --{}, not both.", first, second);
}

Config configure(const Flags& flags) {
  check_support(flags);
  Config config{.flags = flags.values};
  // Each may read what the ones before it set.
  for (const auto step : {configure_mode, configure_data_and_model, configure_device, configure_precision,
                          configure_optimizer, configure_rate, configure_length, configure_evaluation, configure_saving,
                          configure_monitor, configure_output}) {
    step(flags, config);
  }
  return config;
}

std::optional<std::string> idle_flags_notice(const Flags& flags) {
  std::vector<std::string> idle;
  for (const FlagGroup& group : flag_groups()) {
    if (group.support != Support::kIdle && group.support != Support::kNoOutput) continue;
    for (const Flag& flag : group.flags) {
      if (!flags.given.contains(flag.name)) continue;
      idle.push_back(
          fmt::format("--{}{}", flag.name, group.support == Support::kNoOutput ? " (nothing is produced)" : ""));
    }
  }
  if (idle.empty()) return std::nullopt;
  return fmt::format("accepted for TensorFlow's sake, and of no effect here: {}.", fmt::join(idle, ", "));
}

}  // namespace cnnbench
