#include "checkpoint/init_weights.h"

#include <algorithm>
#include <set>

#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include "checkpoint/train_dir.h"
#include "formats/torch_order.h"

namespace cnnbench {
namespace {

// Says how the file's last layer differs from the run's. `classes` is 0 if the file has no such layer.
void report_other_head(const Config& config, int64_t classes) {
  const std::string path = config.init_weights;
  const std::string difference =
      classes == 0 ? fmt::format("{} has no last layer that fits this model", path)
      : classes == config.network.classes
          ? fmt::format("{} has classes with different names", path)
          : fmt::format("{} has {} classes and this run has {}", path, classes, config.network.classes);
  if (config.mode == Mode::kEvaluate) {
    throw UserError(
        "{}, so its accuracy would mean nothing. Train a new last layer first{}.", difference,
        classes == 0 ? ""
        : config.model->file && config.init_class_names.empty()
            ? ", or name the file's classes with --class_names"
            : fmt::format(". Or, if the data's labels match the file's classes, add --num_classes={}", classes));
  }
  const bool is_on_top = config.model->file && !config.model->file->has_last_layer;
  print_notice(difference +
               (is_on_top ? ". It does not end in one dense layer, so a new last layer is added on top of its outputs."
                          : ", so the last layer starts anew."));
}

std::vector<Parameter> to_load(std::vector<Parameter> parameters, bool with_head) {
  std::erase_if(parameters, [&](const Parameter& parameter) {
    return parameter.role == Parameter::Role::kFixed || (!with_head && parameter.is_in_last_layer());
  });
  return parameters;
}

// A state dictionary of PyTorch, whose tensors are found without the prefixes that wrappers add.
class StateDictionary {
 public:
  StateDictionary(std::shared_ptr<SafetensorsFile> file, const Model& model) : file_(std::move(file)), model_(&model) {
    for (const auto& [key, entry] : file_->tensors()) {
      std::string_view name = key;
      // DistributedDataParallel, torch.compile and Lightning add these, in any order.
      while (name.starts_with("module.") || name.starts_with("_orig_mod.") || name.starts_with("model."))
        name.remove_prefix(name.find('.') + 1);
      keys_.emplace(name, key);
    }
  }

  // Returns 0 if there is no last layer. timm saves a backbone without one.
  int64_t classes() const {
    const std::optional<Shape> shape = shape_of(head_weight());
    return shape && !shape->empty() ? shape->front() : 0;
  }

  // Returns why the parameter cannot be loaded, if it cannot.
  std::optional<std::string> misfit(const Parameter& parameter) const {
    const std::string name = torch_name(*model_, parameter.name);
    const std::optional<Shape> shape = shape_of(name);
    if (!shape) return "it has no " + name;
    if (shape_to_load(*shape, parameter.shape)) return std::nullopt;
    if (name.ends_with("pos_embed"))
      return fmt::format("{} has the shape {}, so these weights need the --image_size that they were trained with",
                         name, *shape);
    return fmt::format("{} has the shape {}, not {}", name, *shape, torch_shape(parameter.shape));
  }

  // Returns a tensor that the model lacks. The check is needed because a deeper network has all the tensors of a
  // shallower one. The last layer may have been replaced by any layers.
  std::optional<std::string> spare_tensor(const std::vector<Parameter>& parameters) const {
    std::set<std::string> known;
    for (const Parameter& parameter : parameters) known.insert(torch_name(*model_, parameter.name));
    const std::string head(absl::StripSuffix(head_weight(), "weight"));
    for (const auto& [name, key] : keys_) {
      if (!known.contains(name) && !name.starts_with(head) && !name.ends_with("num_batches_tracked")) return name;
    }
    return std::nullopt;
  }

  std::vector<float> read(const Parameter& parameter) const {
    const std::string& key = keys_.at(torch_name(*model_, parameter.name));
    const std::optional<Shape> shape = shape_to_load(file_->tensors().at(key).shape, parameter.shape);
    if (!shape) throw std::logic_error(key + " does not fit");
    return from_torch_order(file_->read_floats(key), *shape);
  }

 private:
  std::string head_weight() const { return torch_name(*model_, fmt::format("{}/kernel", kLastLayer)); }

  std::optional<Shape> shape_of(const std::string& name) const {
    return keys_.contains(name) ? std::optional(file_->tensors().at(keys_.at(name)).shape) : std::nullopt;
  }

  std::shared_ptr<SafetensorsFile> file_;
  const Model* model_;
  std::map<std::string, std::string> keys_;  // Maps a name without prefixes to the key in the file.
};

std::function<void(Trainer&)> open_torch(const Config& config, const std::shared_ptr<SafetensorsFile>& file,
                                         const std::vector<Parameter>& all) {
  const auto refusal = [&](const std::string& cause) {
    return UserError("{} does not fit --model={}: {}.", file->path().string(), config.model->name, cause);
  };
  if (!config.model->is_torchvision) {
    throw refusal(
        "it is not a cnnbench checkpoint, and only models such as resnet50_torch take torchvision's and timm's "
        "weights");
  }

  const StateDictionary weights(file, *config.model);
  const std::vector<Parameter> body = to_load(all, false);
  for (const Parameter& parameter : body) {
    if (const auto cause = weights.misfit(parameter)) throw refusal(*cause);
  }
  if (const auto name = weights.spare_tensor(body)) throw refusal("the model has no " + *name);

  const bool head_fits = std::ranges::none_of(
      all, [&](const Parameter& parameter) { return parameter.is_in_last_layer() && weights.misfit(parameter); });
  const bool learns_other_names = config.mode == Mode::kTrain && !config.class_names.empty() &&
                                  !config.init_class_names.empty() && config.class_names != config.init_class_names;
  const bool keeps_head = head_fits && !learns_other_names;
  if (!keeps_head)
    report_other_head(config, head_fits || weights.classes() != config.network.classes ? weights.classes() : 0);

  return [weights, parameters = to_load(all, keeps_head)](Trainer& trainer) {
    for (const Parameter& parameter : parameters) {
      const std::vector<float> values = weights.read(parameter);
      trainer.store().write(parameter.name, std::span(values));
    }
  };
}

void refuse_other_formats(const std::filesystem::path& path) {
  const std::string start = InputFile(path).read_start(64);
  if (start.starts_with("PK\3\4")) {
    throw UserError(
        "{} is a zip file, as torch.save writes. Convert it with safetensors.torch.save_file, or download "
        "model.safetensors.",
        path.string());
  }
  if (is_git_lfs_pointer(start)) {
    throw UserError("{} is a Git LFS pointer, and not the weights. In a clone, run 'git lfs pull' to get them.",
                    path.string());
  }
}

}  // namespace

std::optional<int64_t> classes_of_foreign_weights(const Config& config) try {
  if (config.init_weights.empty() || !(config.model->is_torchvision || config.starts_from_model_file()))
    return std::nullopt;
  // An evaluation with a --train_dir waits for a checkpoint, and never takes these weights.
  const std::filesystem::path& train_dir = config.saving.train_dir;
  if (config.mode == Mode::kEvaluate ? !train_dir.empty() : !list_checkpoints(train_dir).empty()) return std::nullopt;
  if (config.model->file) return config.model->default_classes();
  const auto file = std::make_shared<SafetensorsFile>(config.init_weights);
  return Checkpoint::is_one(*file) ? std::nullopt : std::optional(StateDictionary(file, *config.model).classes());
} catch (const UserError&) {
  return std::nullopt;
}

std::function<void(Trainer&)> open_init_weights(const Config& config, const std::vector<Parameter>& parameters) {
  if (config.starts_from_model_file()) {  // Its parameters start with their values.
    const int64_t classes = config.model->default_classes();
    if (classes != config.network.classes) report_other_head(config, classes);
    return [](Trainer&) {};
  }
  refuse_other_formats(config.init_weights);
  const auto file = std::make_shared<SafetensorsFile>(config.init_weights);
  if (!Checkpoint::is_one(*file)) return open_torch(config, file, parameters);

  const auto checkpoint = std::make_shared<Checkpoint>(config.init_weights);
  checkpoint->verify();
  checkpoint->require_same_model(config);
  if (config.mode == Mode::kEvaluate) config.notice_changes(config.init_weights, checkpoint->task_settings);
  const bool keeps_head = checkpoint->has_same_classes(config);
  if (!keeps_head) report_other_head(config, checkpoint->classes);
  return [=, parameters = to_load(parameters, keeps_head)](Trainer& trainer) {
    for (const Parameter& parameter : parameters) checkpoint->load_tensor(parameter.name, trainer.store());
  };
}

TrainedWeights::TrainedWeights(const Config& config, const std::vector<Parameter>& parameters) {
  const std::filesystem::path& train_dir = config.saving.train_dir;
  if (!train_dir.empty()) checkpoint = best_checkpoint(train_dir);
  if (checkpoint) {
    checkpoint->require_same_task(config, std::nullopt);
    load = [own = checkpoint](Trainer& trainer) { own->load_parameters(trainer); };
  } else if (!train_dir.empty() && config.mode == Mode::kEvaluate) {
    throw UserError("Checkpoint not found in {}.", train_dir.string());
  } else if (!config.init_weights.empty()) {
    load = open_init_weights(config, parameters);
  }
}

}  // namespace cnnbench
