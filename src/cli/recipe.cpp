#include "cli/recipe.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "cli/checkpoint_flags.h"
#include "cli/configure_job.h"
#include "cli/configure_parts.h"
#include "importer/importer.h"
#include "results/statistics.h"

namespace cnnbench {
namespace {

constexpr int64_t kFewExamples = 1000;

// Returns the median of the shorter side of some pictures, or nullopt if none of them can be decoded.
std::optional<double> typical_side(const Source& source) {
  constexpr int64_t kSample = 15;
  std::vector<double> sides;
  std::vector<uint8_t> buffer;
  for (int64_t number = 0; number < kSample && source.size() > 0; ++number) {
    Example example;
    source.read(number * source.size() / kSample, example);
    try {
      const Size size = decode_example(example, whole_picture, buffer, {}).size;
      sides.push_back(std::min(size.height, size.width));
    } catch (const BadPicture&) {
      continue;  // The run reports it.
    }
  }
  return sides.empty() ? std::nullopt : std::optional(quantile(sides, 0.5));
}

// The weights of a ViT or a VGG fit only one size of picture.
bool fits_both_sizes(const Model& model, int64_t first, int64_t second) {
  const auto shapes = [&](int64_t size) {
    return vector_of(build_network(model, {1, size, 2}).parameters, &Parameter::shape);
  };
  return shapes(first) == shapes(second);
}

// Enlarging a picture more than four times gains little. With few pictures, there is time for that little.
std::optional<int64_t> smaller_image_size(const Flags& flags, const Source& source) {
  const auto model = std::ranges::find(all_models(), flags.text("model"), &Model::name);
  const std::optional<double> side = typical_side(source);
  if (!side || model == all_models().end()) return std::nullopt;
  const int64_t least = source.size() < kFewExamples ? 160 : 128;
  const int64_t size = std::max(round_up(4 * static_cast<int64_t>(*side), 32), least);
  const bool is_smaller = size < model->image_size && size <= flags.find<int64_t>("image_size").value_or(size);
  return is_smaller && fits_both_sizes(*model, size, model->image_size) ? std::optional(size) : std::nullopt;
}

}  // namespace

bool Recipe::set(Flags& flags, const std::string& name, const Setting& value,
                 std::initializer_list<std::string_view> rivals) {
  const auto is_given = [&](std::string_view flag) { return given_.contains(flag); };
  if (is_given(name) || std::ranges::any_of(rivals, is_given)) return false;
  flags.values.at(name) = value;
  flags.given.insert(name);
  given_.insert(name);
  words_.push_back(value == Setting(true) ? "--" + name : fmt::format("--{}={}", name, setting_text(value)));
  return true;
}

void Recipe::choose_weights(Flags& flags) {
  if (names_onnx_file(flags.text("model"))) return;
  if (!given_.contains("model") && !given_.contains("init_weights")) {
    const std::unique_ptr<Checkpoint> begun = checkpoint_to_load(flags);
    if (begun && !begun->graph.empty()) return;
  }
  if (given_.contains("model") && !given_.contains("init_weights")) {
    throw UserError(
        "finetune takes the model from its weights. In place of --model, give --init_weights, such as "
        "hf://timm/resnet50.a1_in1k.");
  }
  set(flags, "init_weights", "hf://timm/efficientnet_b0.ra_in1k");
  if (const std::unique_ptr<Checkpoint> checkpoint = as_checkpoint(flags.text("init_weights"))) {
    if (checkpoint->graph.empty()) set(flags, "model", checkpoint->model);
    set(flags, "data_name", checkpoint->data_name);
  }
}

void Recipe::choose_the_rest(Flags& flags) {
  std::vector<Problem> unheeded;  // The run itself reports what is wrong with the data.
  DataSet data = configure_data_set(flags, flags.text("data_dir"));
  data.problems = &unheeded;
  choose_classes(flags, data);
  data.labels = configure_labels(flags, data, 0);
  const std::unique_ptr<Source> source = open_source(data, Split::kTraining);
  const double examples = std::max<int64_t>(source->size(), 1);

  const double held_out = choose_split(flags, data, examples);
  choose_preprocessing(flags, *source);
  const double epochs = choose_training(flags, examples);
  choose_evaluation(flags, epochs, held_out);
}

void Recipe::choose_classes(Flags& flags, const DataSet& data) {
  if (data.format == DataFormat::kCifar10 || data.format == DataFormat::kCifar100) {
    set(flags, "data_name", "imagenet");
    set(flags, "num_classes", int64_t{data.format == DataFormat::kCifar10 ? 10 : 100});
  } else if (data.class_names.empty() && !given_.contains("num_classes")) {
    throw UserError("{} does not list its classes. Give their number as --num_classes.", data.folder.string());
  }
}

double Recipe::choose_split(Flags& flags, const DataSet& data, double examples) {
  if (has_split(data, Split::kValidation)) return open_source(data, Split::kValidation)->size();
  const double class_size = examples / data.labels.classes;
  if (data.format != DataFormat::kPictureFiles || class_size < 2) return 0;
  const double usual = examples < kFewExamples ? 0.15 : examples < 50'000 ? 0.1 : 0.02;
  set(flags, "validation_split", std::max(usual, std::floor(100 / class_size) / 100));  // That is one of each class.
  return flags.get<double>("validation_split") * examples;
}

void Recipe::choose_preprocessing(Flags& flags, const Source& source) {
  if (const std::optional<int64_t> size = smaller_image_size(flags, source); size && set(flags, "image_size", *size))
    print_notice(fmt::format("the pictures are small, so this run uses an image size of only {} pixels.", *size));
  set(flags, "crop_area", "0.6,1");
  set(flags, "trivial_augment", true);
}

double Recipe::choose_training(Flags& flags, double examples) {
  const bool are_few = examples < kFewExamples;
  const int64_t parts = flags.get<int64_t>("gradient_accumulation_steps") * configure_job(flags).replicas();
  set(flags, "batch_size", divide_up(are_few ? 16 : 32, parts));
  set(flags, "num_epochs", std::clamp(std::round(700 / std::sqrt(examples)), 3.0, 30.0), {"num_batches"});
  set(flags, "num_warmup_batches", int64_t{0});
  const double epochs_in_step = flags.get<int64_t>("batch_size") * parts / examples;
  const double epochs =
      flags.find<double>("num_epochs").value_or(flags.find<int64_t>("num_batches").value_or(0) * epochs_in_step);

  set(flags, "freeze_batch_norm", true);
  set(flags, "optimizer", "adamw");
  const bool is_adam = flags.text("optimizer").starts_with("adam");  // The others keep their default for fine-tuning.
  if (is_adam) set(flags, "init_learning_rate", 3e-3, {"piecewise_learning_rate_schedule"});
  set(flags, "learning_rate_schedule", "cosine", {"piecewise_learning_rate_schedule", "num_epochs_per_decay"});
  set(flags, "num_last_layer_epochs", std::round(100 * epochs) / 1000);
  // Adam's steps do not grow with the weights, and timm's ResNets have large ones.
  const bool is_resnet = flags.text("model").starts_with("res");
  set(flags, "backbone_rate_factor", !is_adam ? 0.1 : are_few ? 0.03 : is_resnet ? 0.12 : 0.05);
  set(flags, "label_smoothing", 0.1);
  set(flags, "moving_average_decay", 0.99);
  set(flags, "loss_type_to_report", "base_loss");
  set(flags, "max_ckpts_to_keep", int64_t{1});
  return epochs;
}

// Few held-out pictures cannot tell an early checkpoint from a late one, and the late ones are better. So evaluation
// then starts half way.
void Recipe::choose_evaluation(Flags& flags, double epochs, double held_out) {
  constexpr double kEnoughToTell = 300;
  if (held_out == 0)
    return print_notice(
        "no examples are set apart for evaluation, so this run measures no accuracy and keeps its last weights.");
  std::vector<std::string> points;
  for (int tenth = held_out < kEnoughToTell ? 5 : 1; tenth < 10; ++tenth)
    points.push_back(fmt::format("{:g}", epochs * tenth / 10));
  set(flags, "eval_during_training_at_specified_epochs", points,
      {"eval_during_training_every_n_steps", "eval_during_training_every_n_epochs",
       "eval_during_training_at_specified_steps"});
  set(flags, "keep_best_checkpoint", true);
  set(flags, "early_stopping_patience", int64_t{3});
}

}  // namespace cnnbench
