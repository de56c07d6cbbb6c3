#include "checkpoint/init_weights.h"

#include <set>

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "checkpoint/checkpoint.h"
#include "formats/torch_order.h"

namespace cnnbench {
namespace {

// The parameters to load.
std::vector<Parameter> wanted(const Config& config, std::vector<Parameter> parameters, int64_t classes_in_file,
                              bool same_classes) {
  if (!same_classes) {
    const std::string difference =
        classes_in_file == config.network.classes
            ? fmt::format("{} has classes with other names", config.init_weights.string())
            : fmt::format("{} has {} classes and this run has {}", config.init_weights.string(), classes_in_file,
                          config.network.classes);
    if (config.mode == Mode::kEvaluate) {
      throw UserError(
          "{}, so its accuracy would mean nothing. Train a new last layer first or, if the labels are the file's, add "
          "--num_classes={}.",
          difference, classes_in_file);
    }
    print_notice(difference + ", so the last layer starts anew.");
  }
  std::erase_if(parameters, [&](const Parameter& parameter) {
    return parameter.role == Parameter::Role::kFixed || (!same_classes && parameter.name.starts_with(kLastLayer));
  });
  return parameters;
}

// "conv3/block1/b/gamma" is "layer2.0.bn2.weight".
std::string torch_name(const std::string& name) {
  static const std::map<std::string, std::string> kLeaves{{"kernel", "weight"},
                                                          {"bias", "bias"},
                                                          {"gamma", "weight"},
                                                          {"beta", "bias"},
                                                          {"moving_mean", "running_mean"},
                                                          {"moving_variance", "running_var"}};
  const std::vector<std::string> parts = absl::StrSplit(name, '/');
  const std::string& leaf = kLeaves.at(parts.back());
  const bool is_conv = parts.back() == "kernel";
  if (parts[0] == kLastLayer) return "fc." + leaf;
  if (parts.size() == 2) return (is_conv ? "conv1." : "bn1.") + leaf;
  const auto number_after = [](const std::string& part, std::string_view word) {
    return std::stoi(part.substr(word.size()));
  };
  const std::string layer = parts[2] == "shortcut"
                                ? fmt::format("downsample.{}", is_conv ? 0 : 1)
                                : fmt::format("{}{}", is_conv ? "conv" : "bn", parts[2][0] - 'a' + 1);
  return fmt::format("layer{}.{}.{}.{}", number_after(parts[0], "conv") - 1, number_after(parts[1], "block") - 1, layer,
                     leaf);
}

std::function<void(Trainer&)> open_torch(const Config& config, const std::shared_ptr<SafetensorsFile>& file,
                                         const std::vector<Parameter>& all) {
  const std::map<std::string, SafetensorsFile::Entry>& tensors = file->tensors();
  // DistributedDataParallel adds this prefix.
  const std::string prefix = tensors.contains("module.conv1.weight") ? "module." : "";
  const auto misfit = [&](const std::string& cause) {
    return UserError("{} does not fit --model={}: {}.", file->path().string(), config.model->name, cause);
  };
  if (!config.model->is_torchvision) {
    throw misfit(
        "it is no checkpoint of cnnbench, and only models like resnet50_torch take torchvision's and timm's weights");
  }

  // timm saves a model that serves as a backbone without its last layer.
  const auto last = tensors.find(prefix + "fc.bias");
  const int64_t classes = last != tensors.end() && last->second.shape.size() == 1 ? last->second.shape[0] : 0;
  std::set<std::string> known;
  for (const Parameter& parameter : all) {
    const std::string name = *known.insert(prefix + torch_name(parameter.name)).first;
    if (classes != config.network.classes && parameter.name.starts_with(kLastLayer)) continue;
    if (!tensors.contains(name)) throw misfit("it has no " + name);
    if (tensors.at(name).shape != torch_shape(parameter.shape)) {
      throw misfit(
          fmt::format("{} has the shape {}, not {}", name, tensors.at(name).shape, torch_shape(parameter.shape)));
    }
  }
  // A deeper network has all the tensors of a shallower one.
  for (const auto& [name, entry] : tensors) {
    if (!known.contains(name) && !name.ends_with("num_batches_tracked")) throw misfit("the model has no " + name);
  }

  return [=, parameters = wanted(config, all, classes, classes == config.network.classes)](Trainer& trainer) {
    for (const Parameter& parameter : parameters) {
      const std::vector<float> values =
          from_torch_order(file->read_floats(prefix + torch_name(parameter.name)), parameter.shape);
      trainer.store().write(parameter.name, std::span(values));
    }
  };
}

}  // namespace

std::function<void(Trainer&)> open_init_weights(const Config& config, const std::vector<Parameter>& parameters) {
  if (std::string start(4, '\0'); InputFile(config.init_weights).read_at(0, start) > 0 && start == "PK\3\4") {
    throw UserError(
        "{} is a zip file, as torch.save writes. Convert it with safetensors.torch.save_file, or download "
        "model.safetensors.",
        config.init_weights.string());
  }
  const auto file = std::make_shared<SafetensorsFile>(config.init_weights);
  if (!Checkpoint::is_one(*file)) return open_torch(config, file, parameters);

  const auto checkpoint = std::make_shared<Checkpoint>(config.init_weights);
  checkpoint->verify();
  checkpoint->require_same_model(config);
  if (config.mode == Mode::kEvaluate) config.notice_changes(config.init_weights, checkpoint->task_settings);
  return [=, parameters = wanted(config, parameters, checkpoint->classes, checkpoint->has_same_classes(config))](
             Trainer& trainer) {
    for (const Parameter& parameter : parameters) checkpoint->load_tensor(parameter.name, trainer.store());
  };
}

}  // namespace cnnbench
