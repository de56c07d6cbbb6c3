#include "cli/recipe.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "cli/configure_job.h"
#include "cli/configure_parts.h"
#include "results/statistics.h"

namespace cnnbench {
namespace {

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
std::optional<int64_t> smaller_image_size(const Flags& flags, const Source& source, int64_t least) {
  const auto model = std::ranges::find(all_models(), flags.text("model"), &Model::name);
  const std::optional<double> side = typical_side(source);
  if (!side || model == all_models().end()) return std::nullopt;
  const int64_t size = std::max(round_up(4 * static_cast<int64_t>(*side), 32), least);
  const bool is_smaller = size < model->image_size && size <= flags.find<int64_t>("image_size").value_or(size);
  return is_smaller && fits_both_sizes(*model, size, model->image_size) ? std::optional(size) : std::nullopt;
}

// The run itself reports what is wrong with the data.
std::unique_ptr<Source> open_for_a_look(const Flags& flags, DataSet& data, Split split) {
  data.labels = configure_labels(flags, data, 1 << 24);
  return open_source(data, split);
}

// Few held-out pictures cannot tell an early checkpoint from a late one, and the late ones are better. So evaluation
// then starts half way.
std::vector<std::string> epochs_to_evaluate(double epochs, double held_out) {
  constexpr double kEnoughToTell = 300;
  std::vector<std::string> points;
  for (int tenth = held_out < kEnoughToTell ? 5 : 1; tenth < 10; ++tenth)
    points.push_back(fmt::format("{:g}", epochs * tenth / 10));
  return points;
}

}  // namespace

void Recipe::choose(Flags& flags, const std::string& name, const Setting& value,
                    std::initializer_list<std::string_view> rivals) {
  if (given_.contains(name) || std::ranges::any_of(rivals, [&](auto rival) { return given_.contains(rival); })) return;
  flags.values.at(name) = value;
  flags.given.insert(name);
  words_.push_back(value == Setting(true) ? "--" + name : fmt::format("--{}={}", name, setting_text(value)));
}

void Recipe::choose_weights(Flags& flags) {
  if (given_.contains("model") && !given_.contains("init_weights")) {
    throw UserError(
        "finetune takes the model from its weights. In place of --model, give --init_weights, such as "
        "hf://timm/resnet50.a1_in1k.");
  }
  choose(flags, "init_weights", "hf://timm/efficientnet_b0.ra_in1k");
}

void Recipe::choose_training(Flags& flags) {
  const auto set = [&](const std::string& name, const Setting& value,
                       std::initializer_list<std::string_view> rivals = {}) { choose(flags, name, value, rivals); };
  std::vector<Problem> unheeded;
  DataSet data = configure_data_set(flags, flags.text("data_dir"));
  data.problems = &unheeded;
  const std::unique_ptr<Source> source = open_for_a_look(flags, data, Split::kTraining);
  const double examples = std::max<int64_t>(source->size(), 1);
  const bool are_few = examples < 1000;

  const bool has_validation = has_split(data, Split::kValidation);
  const double share = are_few ? 0.15 : examples < 50'000 ? 0.1 : 0.02;
  if (!has_validation && data.format == DataFormat::kPictureFiles) set("validation_split", share);
  const double held_out = has_validation ? open_source(data, Split::kValidation)->size() : share * examples;
  if (const auto size = smaller_image_size(flags, *source, are_few ? 160 : 128)) set("image_size", *size);
  set("crop_area", "0.6,1");
  set("trivial_augment", true);

  set("batch_size", int64_t{are_few ? 16 : 32});
  set("num_epochs", std::clamp(std::round(700 / std::sqrt(examples)), 3.0, 30.0), {"num_batches"});
  set("num_warmup_batches", int64_t{0});
  const double batch = 1.0 * flags.get<int64_t>("batch_size") * flags.get<int64_t>("gradient_accumulation_steps") *
                       configure_job(flags).replicas();
  const double epochs =
      flags.find<double>("num_epochs").value_or(flags.find<int64_t>("num_batches").value_or(0) * batch / examples);

  set("freeze_batch_norm", true);
  set("optimizer", "adamw");
  const bool is_adam = flags.text("optimizer").starts_with("adam");  // The others keep their default for fine-tuning.
  if (is_adam) set("init_learning_rate", 3e-3, {"piecewise_learning_rate_schedule"});
  set("learning_rate_schedule", "cosine", {"piecewise_learning_rate_schedule", "num_epochs_per_decay"});
  set("num_last_layer_epochs", std::ceil(epochs) / 10);
  set("backbone_rate_factor", !is_adam ? 0.1 : are_few ? 0.03 : 0.05);
  set("label_smoothing", 0.1);
  set("moving_average_decay", 0.99);
  set("loss_type_to_report", "base_loss");

  set("eval_during_training_at_specified_epochs", epochs_to_evaluate(epochs, held_out),
      {"eval_during_training_every_n_steps", "eval_during_training_every_n_epochs",
       "eval_during_training_at_specified_steps"});
  set("keep_best_checkpoint", true);
  set("early_stopping_patience", int64_t{3});
  set("max_ckpts_to_keep", int64_t{1});
}

}  // namespace cnnbench
