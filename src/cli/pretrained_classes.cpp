#include "cli/pretrained_classes.h"

#include <algorithm>

#include "checkpoint/init_weights.h"
#include "data/base/imagenet.h"

namespace cnnbench {
namespace {

std::string weights_of(const Flags& flags) {
  return flags.text(flags.is_changed("init_weights") ? "init_weights" : "model");
}

std::string imagenet_advice(const std::string& folder) {
  if (imagenet_output(folder, 1)) {
    return "These folders seem to count from 1. If they follow the order of the synset ids, add --label_offset=-1. "
           "The numbers in ImageNet's own devkit follow another order, so name such folders by synset id.";
  }
  return "Name the folders by synset id (n01440764) or by number (0 to 999), or train a new last layer first. If the "
         "folders, sorted by name in byte order, match the model's first outputs, add --num_classes=1000.";
}

// Returns `outputs` with each folder's name in the place of its class.
std::vector<std::string> place_folders(const Flags& flags, const DataSet& data, std::vector<std::string> outputs) {
  const int64_t background = std::ssize(outputs) - kImageNetClasses;
  const bool is_imagenet = (background == 0 || background == 1) &&
                           std::ranges::equal(outputs | std::views::drop(background), imagenet_synsets());
  const int64_t first_number = flags.get<int64_t>("label_offset") == -1 ? 1 : 0;
  const auto output_of = [&](const std::string& folder) -> std::optional<int64_t> {
    if (const auto output = is_imagenet ? imagenet_output(folder, first_number) : std::nullopt)
      return *output + background;
    const auto found = is_imagenet ? outputs.end() : std::ranges::find(outputs, folder);
    return found == outputs.end() ? std::nullopt : std::optional(found - outputs.begin());
  };

  std::map<int64_t, std::string> folders;
  for (const std::string& folder : data.class_names) {
    const std::optional<int64_t> output = output_of(folder);
    if (!output && is_imagenet) {
      throw UserError("{} has ImageNet's classes, and {:?} in {} is not one of them. {}", weights_of(flags), folder,
                      data.folder.string(), imagenet_advice(folder));
    }
    if (!output) {
      throw UserError(
          "{} has no class {:?}. Name the folders after its classes, such as {:?}, or train a new last layer first.",
          weights_of(flags), folder, outputs[0]);
    }
    if (const auto [other, is_new] = folders.emplace(*output, folder); !is_new)
      throw UserError("{:?} and {:?} in {} are the same class. Merge them.", other->second, folder,
                      data.folder.string());
  }
  for (const auto& [output, folder] : folders) outputs[output] = folder;

  // The labels of converted records are fixed.
  if (!data.matches_classes_by_name() && outputs != data.class_names) {
    throw UserError(
        "the records in {} number their classes differently from {}. Evaluate the class folders that they were made "
        "from.",
        data.folder.string(), weights_of(flags));
  }
  if (is_imagenet) {
    const auto& [output, folder] = *folders.begin();
    print_notice(fmt::format("the classes are ImageNet's. For example, {:?} is output {} ({}).", folder, output,
                             imagenet_names()[output - background]));
  }
  return outputs;
}

}  // namespace

std::vector<std::string> pretrained_class_names(const Config& config) {
  const std::optional<int64_t> classes = classes_of_foreign_weights(config);
  if (classes == std::ssize(config.init_class_names)) return config.init_class_names;
  return classes == kImageNetClasses && !config.model->file ? imagenet_synsets() : std::vector<std::string>();
}

bool take_pretrained_classes(const Flags& flags, const Config& config, DataSet& data) {
  if (config.mode == Mode::kTrain || !data.has_own_classes() || data.format == DataFormat::kFlowers) return false;
  const std::vector<std::string> outputs = pretrained_class_names(config);
  const std::optional<int64_t> classes = flags.find<int64_t>("num_classes");
  if (outputs.empty() && config.model->file &&
      classes_of_foreign_weights(config) == classes.value_or(std::ssize(data.class_names)))
    print_notice(fmt::format(
        "{} has no --class_names, so its outputs are taken to be the data's classes, sorted by name in byte order.",
        config.model->name));
  if (outputs.empty() || (classes && classes != std::ssize(outputs))) return false;
  try {
    data.class_names = place_folders(flags, data, outputs);
    return true;
  } catch (const UserError&) {
    if (config.mode == Mode::kEvaluate && !classes) throw;
    if (classes)
      print_notice(
          "the data's class names do not match the model's, so the classes are numbered in byte order of their names.");
    return false;
  }
}

}  // namespace cnnbench
