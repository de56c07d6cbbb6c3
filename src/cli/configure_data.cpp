#include <algorithm>

#include "cli/configure_parts.h"
#include "train/train_dir.h"

namespace cnnbench {
namespace {

std::string data_name(const Flags& flags, const std::optional<DataSet>& data) {
  if (!flags.is_changed("data_name")) return data && data->format == DataFormat::kCifar ? "cifar10" : "imagenet";
  auto name = flags.get<std::string>("data_name");
  if (name == "coco" || name == "librispeech")
    throw UserError("--data_name={} is not offered: cnnbench runs image classifiers only.", name);
  if (name != "imagenet" && name != "cifar10") throw UserError("--data_name={}: must be imagenet or cifar10.", name);
  return name;
}

// Those of the checkpoint that will be evaluated. What is wrong with one is reported when it is loaded.
std::vector<std::string> trained_class_names(const Config& config) {
  std::vector<std::filesystem::path> files = list_checkpoints(config.saving.train_dir);
  if (!config.init_weights.empty()) files.push_back(config.init_weights);
  for (const std::filesystem::path& file : files) {
    try {
      return Checkpoint(file).class_names;
    } catch (const UserError&) {
      continue;
    }
  }
  return {};
}

void configure_classes(const Flags& flags, Config& config) {
  int64_t classes = config.model->default_classes();
  int64_t offset = flags.get<int64_t>("label_offset");
  const bool has_folders = config.data && config.data->format == DataFormat::kClassFolders;
  if (has_folders) {
    std::vector<std::string>& names = config.data->class_names;
    // A folder to evaluate need not have every class that the model knows.
    std::vector<std::string> trained =
        config.mode == Mode::kEvaluate ? trained_class_names(config) : std::vector<std::string>();
    if (std::ranges::all_of(names, [&](const std::string& name) { return std::ranges::count(trained, name) > 0; })) {
      names = std::move(trained);
      offset = 0;
    }
    classes = std::max<int64_t>(std::ssize(names) + offset, 1);
  }
  config.network.classes = flags.find<int64_t>("num_classes").value_or(classes);
  if (flags.is_changed("validation_split") && !has_folders)
    throw UserError("--validation_split needs a --data_dir of class folders.");
  if (!config.data) return;

  DataSet& data = *config.data;
  data.labels = {config.network.classes, offset};
  data.validation_split = flags.get<double>("validation_split");
  data.seed = config.seed;
  data.cache = flags.get<bool>("datasets_use_caching");
  data.repeat_first = flags.get<bool>("datasets_repeat_cached_sample");
  if (has_folders && config.network.classes == 1 && config.mode == Mode::kTrain) {
    throw UserError("{} has only the class '{}'. --data_dir must be the folder that holds a folder for each class.",
                    data.folder.string(), data.class_names[0]);
  }
  if (data.format == DataFormat::kRecords && config.model->is_torchvision && !flags.given.contains("label_offset")) {
    print_notice(
        "this model counts its classes from 0. If the records count from 1, as ImageNet's converters do, add "
        "--label_offset=-1.");
  }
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

void configure_preprocessing(const Flags& flags, Config& config) {
  const bool by_model = config.model->is_torchvision && !flags.given.contains("input_preprocessor");
  const std::string name = by_model ? "torchvision" : flags.get<std::string>("input_preprocessor");
  config.flags["input_preprocessor"] = name;

  Preprocessing& settings = config.preprocessing;
  settings = {.image_size = config.network.image_size,
              .distortions = flags.get<bool>("distortions"),
              .chroma = flags.get<bool>("distort_color_in_yiq") ? Chroma::kYiq : Chroma::kHsv};
  if (name == "torchvision") {
    settings.pipeline = Pipeline::kTorchvision;
    settings.resize = ResizeMethod::kAntialiased;
    settings.normalization = kTorchvisionNormalization;
  } else if (name == "official_models_imagenet") {
    settings.pipeline = Pipeline::kOfficialModels;
    settings.distortions = false;
    settings.normalization = kSubtractMeans;
  } else if (config.model->data_name == "cifar10") {
    settings.pipeline = Pipeline::kCifar;
    settings.resize = ResizeMethod::kAntialiased;
  } else {
    if (config.data) settings.resize = resize_method(flags.get<std::string>("resize_method"));
    settings.use_boxes = !flags.get<bool>("ml_perf");
    if (flags.get<bool>("ml_perf")) settings.normalization = kSubtractMeans;
  }
}

}  // namespace

void configure_data_and_model(const Flags& flags, Config& config) {
  if (flags.is_changed("data_dir")) config.data = find_data_set(flags.get<std::string>("data_dir"));
  config.model = &find_model(flags.get<std::string>("model"), data_name(flags, config.data));
  const auto batch = flags.get<int64_t>("batch_size");
  config.network.batch = batch > 0 ? batch : config.model->default_batch;
  config.network.image_size = flags.find<int64_t>("image_size").value_or(config.model->image_size);
  config.network.dropout = Random(config.seed) / "dropout";
  configure_classes(flags, config);
  configure_preprocessing(flags, config);

  config.flags["data_name"] = std::string(config.model->data_name);
  config.flags["batch_size"] = config.network.batch;
  config.flags["image_size"] = config.network.image_size;
  config.flags["num_classes"] = config.network.classes;
}

}  // namespace cnnbench
