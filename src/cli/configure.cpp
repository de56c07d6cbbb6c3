#include "cli/configure.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "base/host.h"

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

void exclude_each_other(const Flags& flags, std::string_view first, std::string_view second) {
  if (flags.is_changed(first) && flags.is_changed(second))
    throw UserError("give --{} or --{}, not both.", first, second);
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
  if (absl::AsciiStrToLower(flags.find<std::string>("device").value_or("cpu")) != "cpu") {
    throw UserError("--device=gpu: this version has no GPU back end. Leave the flag out to run on the CPU.");
  }
  const auto mode = flags.get<std::string>("variable_update");
  if (mode != "parameter_server" && mode != "replicated" && mode != "independent")
    not_built("--variable_update=" + mode);
  if (flags.is_changed("all_reduce_spec")) check_all_reduce_spec(flags.get<std::string>("all_reduce_spec"));

  config.precision_name = flags.get<std::string>("precision");
  if (config.precision_name == "fp16") not_built("--precision=fp16");
  config.network.dtype = config.precision_name == "bf16" ? DType::kBF16 : DType::kF32;
  config.kernels_name = flags.get<std::string>("kernels");
  config.kernels = config.kernels_name == "tuned"     ? KernelSet::kTuned
                   : config.kernels_name == "library" ? KernelSet::kLibrary
                                                      : KernelSet::kReference;

  const int cores = usable_cores();
  const int compute = flags.find<int64_t>("num_intra_threads").value_or(0);
  const int decoding = flags.find<int64_t>("datasets_num_private_threads").value_or(0);
  config.threads = compute > 0 ? compute : std::max(cores - (config.data_dir.empty() ? 0 : decoding), 1);
  config.decoding_threads = decoding > 0 ? decoding : std::max(cores - config.threads, 0);
}

void configure_model(const Flags& flags, Config& config) {
  const std::string data_name = flags.is_changed("data_name") ? flags.get<std::string>("data_name") : "imagenet";
  if (data_name == "coco" || data_name == "librispeech") {
    throw UserError("--data_name={} is not offered: cnnbench runs image classifiers only.", data_name);
  }
  if (data_name != "imagenet" && data_name != "cifar10")
    throw UserError("--data_name={}: must be imagenet or cifar10.", data_name);
  if (data_name == "cifar10" && !config.data_dir.empty()) not_built("--data_dir with --data_name=cifar10");

  config.model = &find_model(flags.get<std::string>("model"), data_name);
  const auto batch = flags.get<int64_t>("batch_size");
  config.network.batch = batch > 0 ? batch : config.model->default_batch;
  config.network.image_size = config.model->image_size;
  config.network.classes = flags.find<int64_t>("num_classes").value_or(config.model->default_classes());
}

std::optional<ResizeMethod> resize_method(const std::string& name) {
  if (name == "nearest") return ResizeMethod::kNearest;
  if (name == "bilinear") return ResizeMethod::kBilinear;
  if (name == "bicubic") return ResizeMethod::kBicubic;
  if (name == "area") return ResizeMethod::kArea;
  if (name == "round_robin") return std::nullopt;
  throw UserError("--resize_method={}: must be nearest, bilinear, bicubic, area or round_robin.", name);
}

Preprocessing preprocessing(const Flags& flags, int64_t image_size) {
  const bool ml_perf = flags.get<bool>("ml_perf");
  return {.image_size = image_size,
          .use_boxes = !ml_perf,
          .resize = resize_method(flags.get<std::string>("resize_method")),
          .distortions = flags.get<bool>("distortions"),
          .chroma = flags.get<bool>("distort_color_in_yiq") ? Chroma::kYiq : Chroma::kHsv,
          .normalization = ml_perf ? kSubtractMeans : kToUnitRange};
}

Optimizer optimizer(const Flags& flags) {
  const auto name = flags.get<std::string>("optimizer");
  if (name != "sgd" && name != "momentum") not_built("--optimizer=" + name);
  return {.rule = name == "sgd" ? Optimizer::Rule::kSgd : Optimizer::Rule::kMomentum,
          .momentum = static_cast<float>(flags.get<double>("momentum")),
          .weight_decay = static_cast<float>(flags.get<double>("weight_decay"))};
}

void parse_piecewise(const std::string& text, RateOptions& options) {
  const auto bad = [&](std::string_view why) {
    return UserError("--piecewise_learning_rate_schedule={}: {}. It looks like '0.1;30;0.01;60;0.001'.", text, why);
  };
  const std::vector<std::string> fields = absl::StrSplit(text, ';');
  if (fields.size() % 2 == 0) throw bad("it must start and end with a rate");
  const auto rate_at = [&](size_t index) {
    double rate = 0;
    if (!absl::SimpleAtod(fields[index], &rate) || !std::isfinite(rate) || rate < 0)
      throw bad("'" + fields[index] + "' is not a rate");
    return rate;
  };
  options.initial = rate_at(0);
  for (size_t index = 1; index < fields.size(); index += 2) {
    int64_t epoch = 0;
    if (!absl::SimpleAtoi(fields[index], &epoch)) throw bad("'" + fields[index] + "' is not a whole number of epochs");
    if (epoch < (options.changes.empty() ? 0 : options.changes.back().epoch)) throw bad("the epochs must rise");
    options.changes.push_back({epoch, rate_at(index + 1)});
  }
}

RateOptions rate_options(const Flags& flags) {
  RateOptions options{.initial = flags.find<double>("init_learning_rate"),
                      .epochs_per_decay = flags.get<double>("num_epochs_per_decay"),
                      .decay_factor = flags.get<double>("learning_rate_decay_factor"),
                      .minimum = flags.get<double>("minimum_learning_rate"),
                      .warmup_epochs = flags.get<double>("num_learning_rate_warmup_epochs"),
                      .resnet_base = flags.get<double>("resnet_base_lr")};
  constexpr std::string_view kPiecewise = "piecewise_learning_rate_schedule";
  for (const char* other :
       {"init_learning_rate", "num_epochs_per_decay", "learning_rate_decay_factor", "minimum_learning_rate"}) {
    exclude_each_other(flags, kPiecewise, other);
  }
  const bool decays = options.epochs_per_decay > 0 || options.decay_factor > 0 || options.minimum > 0;
  if (decays && !(options.initial && options.epochs_per_decay > 0 && options.decay_factor > 0)) {
    throw UserError(
        "a decaying rate needs all of --init_learning_rate, --num_epochs_per_decay and --learning_rate_decay_factor.");
  }
  if (flags.is_changed(kPiecewise)) parse_piecewise(flags.get<std::string>(kPiecewise), options);
  return options;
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
}

void configure_output(const Flags& flags, Config& config) {
  config.dry_run = flags.get<bool>("dry_run");
  config.display_every = flags.get<int64_t>("display_every");
  config.newest_step_weight = flags.find<double>("display_perf_ewma");
  config.print_accuracy = flags.get<bool>("print_training_accuracy");
  config.report_l2_loss = flags.get<std::string>("loss_type_to_report") == "total_loss";
  config.result_file = flags.find<std::string>("result_file").value_or("");
  config.header = {
      .model = config.model->name,
      .dataset = fmt::format("{}{}", config.model->data_name, config.data_dir.empty() ? " (synthetic)" : ""),
      .mode = "training",
      .batch = config.network.batch,
      .device = "cpu",
      .numa_bind = flags.get<bool>("use_numa_affinity"),
      .data_format = flags.get<std::string>("data_format"),
      .rewriter_config = flags.find<std::string>("rewriter_config"),
      .optimizer = flags.get<std::string>("optimizer"),
      .variable_update = flags.get<std::string>("variable_update"),
      .all_reduce_spec = flags.find<std::string>("all_reduce_spec")};

  config.flags = flags.values;
  config.flags["device"] = config.header.device;
  config.flags["data_name"] = std::string(config.model->data_name);
  config.flags["batch_size"] = config.network.batch;
  config.flags["num_classes"] = config.network.classes;
  config.flags["num_warmup_batches"] = config.warmup_steps;
  config.flags["num_intra_threads"] = int64_t{config.threads};
}

}  // namespace

Config configure(const Flags& flags) {
  check_support(flags);
  Config config;
  config.data_dir = flags.find<std::string>("data_dir").value_or("");
  config.seed = flags.get<int64_t>("tf_random_seed");
  configure_model(flags, config);
  configure_device(flags, config);
  if (!config.data_dir.empty()) config.preprocessing = preprocessing(flags, config.network.image_size);
  config.optimizer = optimizer(flags);
  config.rate = rate_options(flags);
  configure_length(flags, config);
  configure_output(flags, config);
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
