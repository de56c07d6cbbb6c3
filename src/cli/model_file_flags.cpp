#include "cli/model_file_flags.h"

#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "base/json.h"
#include "base/lists.h"
#include "base/text.h"
#include "cli/pretrained_flags.h"
#include "data/base/imagenet.h"
#include "importer/importer.h"

namespace cnnbench {
namespace {

// Returns a short number that resizes to exactly this side.
double crop_fraction_for(int64_t side, int64_t resized) {
  const double exact = 1.0 * side / resized;
  for (const double unit : {1e2, 1e3, 1e4, 1e5}) {
    const double fraction = std::floor(exact * unit) / unit;
    if (fraction > 0 && static_cast<int64_t>(side / fraction) == resized) return fraction;
  }
  return exact;
}

// Returns the flags that repeat the evaluation which the metadata describes. docs/formats.md has its keys.
std::map<std::string, std::string> preprocessing_flags(const nlohmann::json& recipe) {
  using Colours = std::array<float, 3>;
  const std::string method = recipe.at("resize_method");
  const Colours mean = recipe.at("mean"), deviation = recipe.at("std");
  const bool squashes = recipe.contains("resize_both_sides");
  const int64_t side = recipe.at("center_crop"),
                resized = recipe.at(squashes ? "resize_both_sides" : "resize_shorter_side");
  if (side < 1 || resized < side) throw UserError("its sizes do not fit each other");
  std::map<std::string, std::string> flags;
  if (recipe.value("exif_orientation", false)) flags["exif_orientation"] = "true";
  if (const auto background = recipe.value("background", nlohmann::json()); !background.is_null())
    flags["background"] = background.at(0) == 0 ? "black" : "white";

  if (method.starts_with("tf1_")) {
    const bool subtracts_means = deviation == kSubtractMeans.deviation;
    const bool is_official = subtracts_means && method == "tf1_bilinear" && resized == side * 256 / 224;
    flags["input_preprocessor"] = is_official ? "official_models_imagenet" : "default";
    if (!is_official) flags["resize_method"] = method.substr(4), flags["data_name"] = "imagenet";
    if (!is_official && subtracts_means) flags["ml_perf"] = "true";
    return flags;
  }
  const auto as_shares = [](const Colours& values) {
    return fmt::format("{:.6g}", fmt::join(vector_of(values, [](float value) { return value / 255; }), ","));
  };
  flags.merge(decltype(flags){{"interpolation", method == "pillow_bicubic" ? "bicubic" : "bilinear"},
                              {"crop_fraction", fmt::to_string(crop_fraction_for(side, resized))},
                              {"mean", as_shares(mean)},
                              {"std", as_shares(deviation)}});
  if (squashes) flags["crop_mode"] = "squash";
  return flags;
}

// Another preprocessor than the file's is taken whole, with none of the file's settings.
void take_preprocessing(Flags& flags, const std::string& text) {
  std::map<std::string, std::string> stored = preprocessing_flags(parse_json(text));
  const std::string own = stored.contains("input_preprocessor") ? stored["input_preprocessor"] : "torchvision";
  const bool has_own_levels = flags.given.contains("mean") && flags.given.contains("std");
  if (flags.given.contains("input_preprocessor") ? flags.text("input_preprocessor") != own
                                                 : has_own_levels && own != "torchvision")
    return;
  std::vector<std::string> taken;
  for (const auto& [name, value] : stored) {
    if (flags.given.contains(name)) continue;
    taken.push_back(fmt::format("--{}={}", name, value));
    flags.set_unless_given(name, parse_flags(std::span(taken).last(1)).values.at(name));
  }
  if (!taken.empty() && flags.is_changed("data_dir"))
    print_notice(fmt::format("from the model's file: {}", shell_line(taken)));
}

void take_metadata(Flags& flags, Config& config, const ModelFile& file) {
  const char* key = "preprocessing";
  try {
    if (file.metadata.contains(key)) take_preprocessing(flags, file.metadata.at(key));
    key = "class_names";
    if (file.metadata.contains(key)) config.init_class_names = parse_json(file.metadata.at(key));
  } catch (const std::exception&) {
    print_notice(fmt::format("the '{}' in the metadata of {} is not in cnnbench's form, so it is not used.", key,
                             config.model->name));
  }
  if (config.init_class_names == imagenet_names()) config.init_class_names = imagenet_synsets();
}

}  // namespace

bool names_trained_model(const Flags& flags) {
  const int sources = flags.is_changed("train_dir") + flags.is_changed("init_weights");
  return sources == 1 || (sources == 0 && names_onnx_file(flags.text("model")));
}

std::shared_ptr<const Model> model_in(const Checkpoint& checkpoint) {
  try {
    return import_model(checkpoint.model, checkpoint.graph, false, checkpoint.image_size);
  } catch (const UserError&) {
    checkpoint.verify();  // Damage is the likelier cause.
    throw;
  }
}

void configure_model_file(Flags& flags, Config& config) {
  const std::string path = flags.text("model");
  if (!names_onnx_file(path)) return;
  const std::optional<int64_t> side = flags.find<int64_t>("image_size");
  if (config.model == nullptr) config.use(import_model(path, side));
  const std::optional<ModelFile>& file = config.model->file;
  if (!file) return;
  if (config.init_weights.empty()) config.init_weights = path;
  take_metadata(flags, config, *file);

  if (!file->has_image_size && !side)
    print_notice(
        fmt::format("{} takes pictures of any size, so this run uses {} pixels. To change that, give --image_size.",
                    path, config.model->image_size));
  if (config.mode == Mode::kTrain && file->has_folded_norms && !file->is_quantized) {
    print_notice(
        fmt::format("{} has few or no batch norms. If its exporter folded them into the convolutions, training it is "
                    "less work than training the original, and needs a lower learning rate. docs/onnx.md says how to "
                    "keep them when you export from PyTorch.",
                    path));
  }
}

void configure_class_names(const Flags& flags, Config& config) {
  if (!flags.is_changed("class_names")) return;
  const std::string source = flags.text("class_names");
  if (!config.starts_from_model_file())
    throw UserError("--class_names needs --model=FILE.onnx, whose outputs it names.");
  std::vector<std::string>& names = config.init_class_names;
  if (source == "imagenet") {
    names = imagenet_synsets();
  } else {
    std::error_code absent;
    const bool is_list = absl::StrContains(source, ',') && !std::filesystem::exists(source, absent);
    const std::string text = is_list ? source : read_text_file(source);
    names = absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), is_list ? ',' : '\n');
    for (std::string& name : names) absl::StripAsciiWhitespace(&name);
  }
  // TensorFlow's ImageNet models have a first output for the background.
  const int64_t outputs = config.model->default_classes();
  if (source == "imagenet" && outputs == kImageNetClasses + 1) names.insert(names.begin(), "background");
  if (std::ssize(names) != outputs)
    throw UserError("--class_names has {}, but {} has {}.", count_of(names.size(), "name"), config.model->name,
                    count_of(outputs, "output"));
}

}  // namespace cnnbench
