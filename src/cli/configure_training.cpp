#include <cmath>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "cli/configure_parts.h"

namespace cnnbench {
namespace {

using Rule = Optimizer::Rule;
using Curve = RateOptions::Curve;

constexpr std::string_view kPiecewise = "piecewise_learning_rate_schedule";

void parse_piecewise(const std::string& text, RateOptions& options) {
  const auto bad = [&](std::string_view why) {
    return UserError("--piecewise_learning_rate_schedule={}: {}. A valid example is '0.1;30;0.01;60;0.001'.", text,
                     why);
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

// Small enough to keep what the weights know, and enough to train a new last layer in a few hundred steps. With
// momentum, torchvision's ResNet-18 does well at half of this, and timm's, with its larger weights, at twice.
double fine_tuning_rate(Rule rule) {
  switch (rule) {
    case Rule::kSgd:
      return 0.1;
    case Rule::kAdam:
      return 3e-4;
    case Rule::kLars:
      return 0.5;
    case Rule::kMomentum:
    case Rule::kRmsProp:
      break;
  }
  return 0.01;
}

// For the cases in which the model's own schedule would be wrong by orders of magnitude.
void choose_default_rate(const Flags& flags, Config& config) {
  RateOptions& options = config.rate;
  const Rule rule = config.step.optimizer.rule;
  const auto set = [&](double rate, Curve curve, double warmup_epochs) {
    options.initial = rate;
    if (options.curve == Curve::kNone) options.curve = curve;
    if (!flags.given.contains("num_learning_rate_warmup_epochs")) options.warmup_epochs = warmup_epochs;
  };
  if (!config.init_weights.empty() && (config.data || !config.starts_from_model_file())) {
    set(fine_tuning_rate(rule), Curve::kCosine, 0);
  } else if (flags.text("optimizer") == "adamw") {  // PyTorch's default.
    set(1e-3, Curve::kNone, 0);
  } else if (rule == Rule::kLars) {  // MLPerf's recipe for ResNet-50.
    const int64_t batch = config.global_batch();
    set(batch <= 4096 ? 5 : batch <= 8192 ? 10 : batch <= 16384 ? 25 : 33, Curve::kQuadratic, batch <= 16384 ? 5 : 25);
  }
}

bool is_quantized(const Model& model) { return model.file && model.file->is_quantized; }

void configure_int8(Flags& flags, Config& config) {
  const std::string& model = config.model->name;
  if (const std::string name = precision_name(flags, "int8"); name != "int8")
    throw UserError("{} is quantized, so it runs in int8 and not in {}.", model, name);
  if (config.mode == Mode::kTrain)
    throw UserError("{} only for inference. Add --forward_only, or train the model in floats.",
                    is_quantized(*config.model) ? model + " is in int8, which is" : "int8 is");
  if (config.mode == Mode::kEvaluate && !is_quantized(*config.model))
    throw UserError("{} has float weights. Make an int8 file with 'cnnbench quantize', and give that file as --model.",
                    model);
  flags.resolved["precision"] = std::string(kInt8.name);
  config.precision = kInt8;
}

}  // namespace

bool runs_in_int8(const Flags& flags, const Config& config) {
  return flags.text("precision") == kInt8.name || is_quantized(*config.model);
}

std::string precision_name(const Flags& flags, const std::string& usual) {
  const bool uses_fp16 = flags.get<bool>("use_fp16");
  std::string name = flags.find<std::string>("precision").value_or(uses_fp16 ? "fp16" : usual);
  if (uses_fp16 && name != "fp16") throw UserError("--use_fp16 contradicts --precision={}.", name);
  return name;
}

void configure_precision(Flags& flags, Config& config) {
  if (runs_in_int8(flags, config)) return configure_int8(flags, config);
  const Platform& platform = *config.platform;
  const std::string name = precision_name(flags, platform.traits_of(0).has_tf32 ? "tf32" : "fp32");
  if (name == "tf32" && !platform.has_tf32 && !platform.is_host)
    throw UserError("--precision=tf32 is not offered on Intel GPUs. Use fp32 or bf16.");
  flags.resolved["precision"] = name;
  config.precision = *std::ranges::find(kPrecisions, name, &Precision::name);
  config.network.dtype = config.precision.dtype;

  if (name != "fp16") {
    for (const char* flag : {"fp16_loss_scale", "fp16_enable_auto_loss_scale", "fp16_inc_loss_scale_every_n"}) {
      if (flags.is_changed(flag)) print_notice(fmt::format("--{} has no effect without --use_fp16.", flag));
    }
    return;
  }
  config.step.loss_scale = flags.find_positive<double>("fp16_loss_scale").value_or(128);
  if (flags.get<bool>("fp16_enable_auto_loss_scale"))
    config.step.scale_interval = flags.get<int64_t>("fp16_inc_loss_scale_every_n");
}

void configure_optimizer(Flags& flags, Config& config) {
  const auto number = [&](std::string_view flag) { return static_cast<float>(flags.get<double>(flag)); };
  const std::string name = flags.text("optimizer");
  Optimizer& optimizer = config.step.optimizer;
  if (name == "rmsprop") {
    optimizer = {.rule = Rule::kRmsProp,
                 .momentum = number("rmsprop_momentum"),
                 .decay = number("rmsprop_decay"),
                 .epsilon = number("rmsprop_epsilon")};
  } else if (name == "adam" || name == "adamw") {
    optimizer = {.rule = Rule::kAdam,
                 .momentum = number("adam_beta1"),
                 .decay = number("adam_beta2"),
                 .epsilon = number("adam_epsilon")};
  } else {
    optimizer = {.rule = name == "sgd"    ? Rule::kSgd
                         : name == "lars" ? Rule::kLars
                                          : Rule::kMomentum,
                 .momentum = number("momentum"),
                 .nesterov = flags.get<bool>("nesterov")};
  }
  if (name == "adamw") {
    const double decay = flags.given.contains("weight_decay") ? flags.get<double>("weight_decay") : 0.01;
    flags.resolved["weight_decay"] = decay;
    optimizer.decoupled_decay = decay;
  } else {
    optimizer.weight_decay = number("weight_decay");
  }
  config.network.drop_path = number("drop_path");
  if (config.network.drop_path >= 1) throw UserError("--drop_path must be less than 1.");
  if (flags.is_changed("gradient_clip")) optimizer.clip = number("gradient_clip");
  config.step.recomputes = flags.get<bool>("recompute");
  config.step.label_smoothing = number("label_smoothing");
}

void configure_rate(Flags& flags, Config& config) {
  RateOptions& options = config.rate;
  options = {.initial = flags.find<double>("init_learning_rate"),
             .epochs_per_decay = flags.get<double>("num_epochs_per_decay"),
             .decay_factor = flags.get<double>("learning_rate_decay_factor"),
             .minimum = flags.get<double>("minimum_learning_rate"),
             .warmup_epochs = flags.get<double>("num_learning_rate_warmup_epochs"),
             .resnet_base = flags.get<double>("resnet_base_lr")};
  for (const char* staircase : {"num_epochs_per_decay", "learning_rate_decay_factor"}) {
    exclude_each_other(flags, kPiecewise, staircase);
    exclude_each_other(flags, "learning_rate_schedule", staircase);
  }
  for (const char* other : {"init_learning_rate", "minimum_learning_rate", "learning_rate_schedule"})
    exclude_each_other(flags, kPiecewise, other);

  if (const auto curve = flags.find<std::string>("learning_rate_schedule"))
    options.curve = *curve == "cosine" ? Curve::kCosine : Curve::kQuadratic;
  if (flags.is_changed(kPiecewise)) parse_piecewise(flags.text(kPiecewise), options);
  const bool whole_staircase = options.initial && options.epochs_per_decay > 0 && options.decay_factor > 0;
  if (!options.initial && !flags.given.contains("resnet_base_lr")) choose_default_rate(flags, config);
  if (!whole_staircase && (options.epochs_per_decay > 0 || options.decay_factor > 0 ||
                           (options.minimum > 0 && options.curve == Curve::kNone))) {
    throw UserError(
        "a decaying rate needs all of --init_learning_rate, --num_epochs_per_decay and --learning_rate_decay_factor.");
  }
}

}  // namespace cnnbench
