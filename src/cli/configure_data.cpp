#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "checkpoint/init_weights.h"
#include "cli/checkpoint_flags.h"
#include "cli/command_line.h"
#include "cli/configure_parts.h"
#include "cli/model_file_flags.h"
#include "cli/pretrained_classes.h"
#include "cli/pretrained_flags.h"
#include "data/base/imagenet.h"
#include "data/flowers.h"

namespace cnnbench {
namespace {

std::string data_name(const Flags& flags, const std::optional<DataSet>& data) {
  // A checkpoint names only the table of models, which the two CIFAR sets share.
  if (data && data->format == DataFormat::kCifar100 &&
      (!flags.is_changed("data_name") || flags.text("data_name") == "cifar10"))
    return "cifar100";
  if (!flags.is_changed("data_name")) {
    if (data && data->format == DataFormat::kFlowers) return "flowers";
    return data && data->format == DataFormat::kCifar10 ? "cifar10" : "imagenet";
  }
  auto name = flags.text("data_name");
  if (name == "coco" || name == "librispeech")
    throw UserError("--data_name={} is not offered: cnnbench runs image classifiers only.", name);
  if (name != "imagenet" && name != "cifar10" && name != "cifar100" && name != "flowers")
    throw UserError("--data_name={}: must be imagenet, cifar10, cifar100 or flowers.", name);
  return name;
}

// A folder to evaluate need not have every class that the model knows. Returns whether `data` took them over.
bool take_trained_classes(const Flags& flags, const Config& config, DataSet& data) {
  if (config.mode == Mode::kTrain || !data.matches_classes_by_name()) return false;
  std::vector<std::string> trained = trained_class_names(flags);
  const auto is_trained = [&](const std::string& name) { return std::ranges::count(trained, name) > 0; };
  if (!std::ranges::all_of(data.class_names, is_trained)) return false;
  data.class_names = std::move(trained);
  return true;
}

std::vector<std::string> names_for_classifier(const Flags& flags, const Config& config) {
  const std::vector<std::string> pretrained = pretrained_class_names(config);
  if (pretrained.empty()) return trained_class_names(flags);
  return pretrained == imagenet_synsets() ? imagenet_names() : pretrained;
}

void configure_classes(const Flags& flags, Config& config) {
  const bool has_own_count = config.model->file && config.mode != Mode::kTrain;
  const int64_t usual = has_own_count                                         ? config.model->default_classes()
                        : config.model->file && config.data_name == "cifar10" ? 10
                        : config.data_name == "flowers"                       ? std::ssize(flower_names())
                        : config.data_name == "cifar100"                      ? 100
                                                                              : config.model->default_classes();
  if (!config.data) {
    if (config.classifies) config.class_names = names_for_classifier(flags, config);
    if (config.model->file && !config.classifies && !flags.is_changed("num_classes"))
      config.class_names = pretrained_class_names(config);
    const int64_t stored = config.classifies ? classes_of_foreign_weights(config).value_or(0) : 0;
    config.network.classes = flags.find<int64_t>("num_classes").value_or(stored > 0 ? stored : usual);
    return;
  }
  DataSet& data = *config.data;
  Flags label_flags = flags;
  if (take_trained_classes(flags, config, data) || take_pretrained_classes(flags, config, data))
    label_flags.given.erase("label_offset");
  data.labels = configure_labels(label_flags, data, usual);
  config.network.classes = data.labels.classes;
  if (config.mode == Mode::kTrain) require_two_classes(data);
  if (data.format == DataFormat::kRecords && data.class_names.empty() && config.model->is_torchvision &&
      !flags.given.contains("label_offset")) {
    print_notice(
        "this model counts its classes from 0. If the records count from 1, as ImageNet's converters do, add "
        "--label_offset=-1.");
  }
  const int64_t offset = data.first_label + data.labels.offset;
  config.class_names.resize(data.class_names.empty() ? 0 : config.network.classes);
  for (int64_t output = std::max<int64_t>(offset, 0);
       output < std::min(std::ssize(config.class_names), std::ssize(data.class_names) + offset); ++output) {
    config.class_names[output] = data.class_names[output - offset];
  }
}

std::optional<ResizeMethod> resize_method(const std::string& name) {
  if (name == "nearest") return ResizeMethod::kNearest;
  if (name == "bilinear") return ResizeMethod::kBilinear;
  if (name == "bicubic") return ResizeMethod::kBicubic;
  if (name == "area") return ResizeMethod::kArea;
  if (name == "round_robin") return std::nullopt;
  throw UserError("--resize_method={}: must be nearest, bilinear, bicubic, area or round_robin.", name);
}

// The flag counts pixels from 0 to 1, as PyTorch does, and the result from 0 to 255.
std::array<float, 3> channel_values(const Flags& flags, std::string_view name, double least) {
  const std::string text = flags.text(name);
  const std::vector<std::string_view> words = absl::StrSplit(text, ',');
  std::array<float, 3> values{};
  for (size_t channel = 0; channel < values.size(); ++channel) {
    double value = 0;
    const bool is_number =
        (words.size() == 1 || words.size() == 3) && absl::SimpleAtod(words[channel % words.size()], &value);
    if (!(is_number && value >= least && value <= 1))
      throw UserError("--{}={}: must be one number from {} to 1, or three for red, green and blue.", name, text, least);
    values[channel] = static_cast<float>(255 * value);
  }
  return values;
}

void configure_torchvision(const Flags& flags, Config& config) {
  Preprocessing& settings = config.preprocessing;
  settings.pipeline = Pipeline::kTorchvision;
  settings.resize =
      flags.text("interpolation") == "bicubic" ? ResizeMethod::kAntialiasedBicubic : ResizeMethod::kAntialiased;
  settings.squashes = flags.text("crop_mode") == "squash";
  settings.crop_fraction = flags.find<double>("crop_fraction");
  if (settings.crop_fraction.value_or(1) < 0.1) throw UserError("--crop_fraction must be at least 0.1.");
  settings.normalization = kTorchvisionNormalization;
  if (flags.is_changed("mean")) settings.normalization.mean = channel_values(flags, "mean", 0);
  if (flags.is_changed("std")) settings.normalization.deviation = channel_values(flags, "std", 0.001);

  const auto is_given = [&](const char* name) { return flags.given.contains(name); };
  if (config.reads_pictures() && std::ranges::none_of(kTorchvisionFlags, is_given) && !config.model->file &&
      classes_of_foreign_weights(config)) {
    print_notice(
        "a weights file alone does not say how to preprocess pictures, so torchvision's preprocessing is assumed: "
        "bilinear resizing, a crop of 0.875, and ImageNet's mean and standard deviation. To use timm's config.json, "
        "give its folder or hf://OWNER/NAME.");
  }
}

std::optional<AreaRange> crop_area(const Flags& flags) {
  if (!flags.is_changed("crop_area")) return std::nullopt;
  const std::vector<std::string> words = absl::StrSplit(flags.text("crop_area"), ',');
  AreaRange range;
  const bool are_numbers =
      words.size() == 2 && absl::SimpleAtod(words[0], &range.least) && absl::SimpleAtod(words[1], &range.most);
  if (are_numbers && 0 < range.least && range.least <= range.most && range.most <= 1) return range;
  throw UserError("--crop_area={}: must be two numbers above 0 and up to 1, with the smaller first, as in 0.6,1.",
                  flags.text("crop_area"));
}

void configure_preprocessing(Flags& flags, Config& config) {
  const bool by_model =
      (config.model->is_torchvision || config.model->file) && !flags.given.contains("input_preprocessor");
  const std::string name = by_model ? "torchvision" : flags.text("input_preprocessor");
  flags.resolved["input_preprocessor"] = config.preprocessor_name = name;
  if (config.model->file && by_model && !(flags.is_changed("mean") && flags.is_changed("std"))) {
    if (config.reads_pictures()) {
      throw UserError(
          "{} does not say how to prepare its pictures. Give --mean and --std, and --crop_fraction if it is not 0.875. "
          "Most of PyTorch's models take --input_preprocessor=torchvision instead.",
          config.model->name);
    }
    config.preprocessor_name.clear();
    flags.resolved["input_preprocessor"] = {};
  }

  Preprocessing& settings = config.preprocessing;
  settings = {.image_size = config.network.image_size,
              .distortions = flags.get<bool>("distortions"),
              .chroma = flags.get<bool>("distort_color_in_yiq") ? Chroma::kYiq : Chroma::kHsv,
              .crop_area = crop_area(flags),
              .trivial_augment = flags.get<bool>("trivial_augment"),
              .appearance = configure_appearance(flags)};
  if (name == "torchvision") return configure_torchvision(flags, config);
  for (const char* flag : kTorchvisionFlags) {
    if (flags.is_changed(flag)) throw UserError("--{} needs --input_preprocessor=torchvision.", flag);
  }
  if (name == "official_models_imagenet") {
    settings.pipeline = Pipeline::kOfficialModels;
    settings.distortions = false;
    settings.normalization = kSubtractMeans;
  } else if (config.data_name != "imagenet") {
    settings.pipeline = config.data_name.starts_with("cifar") ? Pipeline::kCifar : Pipeline::kFlowers;
    settings.resize = ResizeMethod::kAntialiased;
  } else {
    if (config.reads_pictures()) settings.resize = resize_method(flags.text("resize_method"));
    settings.use_boxes = !flags.get<bool>("ml_perf");
    if (flags.get<bool>("ml_perf")) settings.normalization = kSubtractMeans;
  }
}

}  // namespace

DataSet configure_data_set(const Flags& flags, const std::filesystem::path& folder) {
  exclude_each_other(flags, "validation_labels", "validation_split");
  DataSet data = find_data_set({.folder = folder,
                                .train_labels = flags.text("train_labels"),
                                .validation_labels = flags.text("validation_labels"),
                                .label_column = flags.text("label_column"),
                                .image_feature = flags.text("image_feature"),
                                .label_feature = flags.text("label_feature"),
                                .command_with = std::bind_front(command_with, folder)});
  if (flags.is_changed("validation_split") && data.format != DataFormat::kPictureFiles)
    throw UserError("--validation_split needs a --data_dir of class folders, or --train_labels.");
  data.validation_split = flags.get<double>("validation_split");
  data.seed = flags.get<int64_t>("tf_random_seed");
  data.cache = flags.get<bool>("datasets_use_caching");
  data.repeat_first = flags.get<bool>("datasets_repeat_cached_sample");
  return data;
}

Appearance configure_appearance(const Flags& flags) {
  Appearance appearance{.turns_upright = flags.get<bool>("exif_orientation")};
  if (flags.text("background") == "white") appearance.background = {255, 255, 255};
  if (flags.text("background") == "black") appearance.background = {0, 0, 0};
  return appearance;
}

Labels configure_labels(const Flags& flags, const DataSet& data, int64_t usual_classes) {
  const auto offset = flags.given.contains("label_offset") ? flags.find<int64_t>("label_offset") : std::nullopt;
  const Labels labels = data.has_own_classes() ? data.own_labels(offset) : Labels{usual_classes, offset.value_or(0)};
  return {flags.find<int64_t>("num_classes").value_or(labels.classes), labels.offset};
}

void configure_data_and_model(Flags& flags, Config& config) {
  if (flags.is_changed("data_dir")) config.data = configure_data_set(flags, flags.text("data_dir"));
  for (const char* name :
       {"validation_split", "train_labels", "validation_labels", "label_column", "image_feature", "label_feature"}) {
    if (flags.is_changed(name) && !config.data) throw UserError("--{} needs a --data_dir.", name);
  }
  config.data_name = data_name(flags, config.data);
  if (config.model == nullptr)
    config.model = &find_model(flags.text("model"), config.data_name.starts_with("cifar") ? "cifar10" : "imagenet");
  configure_class_names(flags, config);
  const auto batch = flags.get<int64_t>("batch_size");
  config.network.batch = batch > 0 ? batch : config.model->default_batch;
  config.network.image_size = flags.find<int64_t>("image_size").value_or(config.model->image_size);
  config.network.dropout = Random(config.seed) / "dropout";
  configure_classes(flags, config);
  configure_preprocessing(flags, config);

  flags.resolved["data_name"] = config.data_name;
  flags.resolved["batch_size"] = config.network.batch;
  flags.resolved["image_size"] = config.network.image_size;
  flags.resolved["num_classes"] = config.network.classes;
}

}  // namespace cnnbench
