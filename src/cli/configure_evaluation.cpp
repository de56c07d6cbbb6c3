#include <array>
#include <cmath>

#include <absl/strings/numbers.h>

#include "cli/configure_parts.h"
#include "results/predictions.h"

namespace cnnbench {
namespace {

constexpr std::string_view kEverySteps = "eval_during_training_every_n_steps";
constexpr std::string_view kEveryEpochs = "eval_during_training_every_n_epochs";
constexpr std::string_view kAtSteps = "eval_during_training_at_specified_steps";
constexpr std::string_view kAtEpochs = "eval_during_training_at_specified_epochs";

std::vector<double> points_in(const Flags& flags, std::string_view name) {
  std::vector<double> points;
  for (const std::string& item : flags.get<std::vector<std::string>>(name)) {
    double point = 0;
    if (!absl::SimpleAtod(item, &point) || !std::isfinite(point) || point < 0 ||
        (name == kAtSteps && point != std::floor(point))) {
      throw UserError("--{}: '{}' is not a number of {}.", name, item, name == kAtSteps ? "steps" : "epochs");
    }
    points.push_back(point);
  }
  return points;
}

void configure_during_training(const Flags& flags, EvaluationOptions& options) {
  constexpr std::array kExclusive{kEverySteps, kEveryEpochs, kAtSteps, kAtEpochs};
  for (const std::string_view first : kExclusive) {
    for (const std::string_view second : kExclusive) {
      if (first != second) exclude_each_other(flags, first, second);
    }
    exclude_each_other(flags, first, "eval");
    exclude_each_other(flags, first, "forward_only");
  }
  options.in_epochs = flags.is_changed(kEveryEpochs) || flags.is_changed(kAtEpochs);
  options.points = points_in(flags, options.in_epochs ? kAtEpochs : kAtSteps);
  if (const auto steps = flags.find<int64_t>(kEverySteps)) options.period = *steps;
  if (const auto epochs = flags.find<double>(kEveryEpochs); epochs > 0) options.period = epochs;
  options.stop_at_top_1 = flags.find<double>("stop_at_top_1_accuracy");
  options.keeps_best = flags.get<bool>("keep_best_checkpoint");
  options.patience = flags.find_positive<int64_t>("early_stopping_patience");
  options.judges_by_loss = flags.text("best_metric") == "loss";
  for (const char* name : {"stop_at_top_1_accuracy", "keep_best_checkpoint", "early_stopping_patience"}) {
    if (flags.is_changed(name) && !options.during_training())
      throw UserError("--{} needs evaluation during training. For example, add --{}=1.", name, kEveryEpochs);
  }
}

}  // namespace

void configure_evaluation(Flags& flags, Config& config) {
  EvaluationOptions& options = config.evaluation;
  configure_during_training(flags, options);
  const bool saves = !config.job.cluster || config.job.cluster->index == 0;
  if (options.keeps_best && saves && config.saving.train_dir.empty())
    throw UserError("--keep_best_checkpoint needs a --train_dir.");
  if (config.evaluates()) options.batch = flags.find_positive<int64_t>("eval_batch_size");
  options.batches = flags.find_positive<int64_t>("num_eval_batches");
  options.epochs = flags.find_positive<double>("num_eval_epochs");
  if (options.batches && options.epochs) throw UserError("give --num_eval_batches or --num_eval_epochs, not both.");

  if (options.during_training() && config.data && config.data->is_bare() &&
      !has_split(*config.data, Split::kValidation)) {
    throw UserError("{} has no pictures set apart for evaluation. {}", config.data->folder.string(),
                    config.data->format == DataFormat::kPictureFiles
                        ? "Add --validation_split=0.2 to hold out a fifth of the pictures."
                        : "Move its shards into the folders train and validation.");
  }
  if (config.mode != Mode::kEvaluate) {
    if (flags.is_changed("logits_file")) throw UserError("--logits_file needs --eval.");
    return;
  }

  if (config.saving.train_dir.empty() && config.init_weights.empty())
    throw UserError("--eval needs a --train_dir or --init_weights, or an ONNX file as --model.");
  if (!options.batches && !options.epochs) {
    options.batches = flags.find_positive<int64_t>("num_batches");
    options.epochs = flags.find_positive<double>("num_epochs");
  }
  options.repeat_seconds = flags.get<int64_t>("eval_interval_secs");
  options.logits_file = flags.text("logits_file");
  options.predictions_file = flags.text("out");
  options.top_classes = flags.get<int64_t>("top_classes");
  const bool has_file = PredictionFormat::kind_of(options.predictions_file) != PredictionFormat::Kind::kText;
  if (has_file && !config.reads_pictures()) throw UserError("--out lists real pictures, so it needs a --data_dir.");
}

}  // namespace cnnbench
