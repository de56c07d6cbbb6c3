#include "cli/pretrained_flags.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "checkpoint/train_dir.h"
#include "cli/configure_parts.h"
#include "data/base/imagenet.h"
#include "hub/hub_model.h"
#include "hub/timm_config.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

fs::path file_in_folder(const fs::path& folder, const char* name) {
  if (std::error_code absent; fs::exists(folder / name, absent)) return folder / name;
  throw UserError(
      "--init_weights={} is a folder with no {}. Give a folder with timm's {} and {}, or one safetensors file.",
      folder.string(), name, kTimmConfigFile, kTimmWeightsFile);
}

const Model& model_for(const Flags& flags, const TimmConfig& timm) {
  const std::string source = flags.text("init_weights");
  const Model* model = find_timm_model(timm.architecture);
  if (model == nullptr) {
    throw UserError(
        "{} has the architecture {:?}, which cnnbench does not have. 'cnnbench models' lists the available models.",
        source, timm.architecture);
  }
  if (flags.given.contains("model") && flags.text("model") != model->name) {
    throw UserError("{} is timm's {}, which is --model={} here, and not --model={}. Leave --model out.", source,
                    timm.architecture, model->name, flags.text("model"));
  }
  return *model;
}

bool data_decides_classes(const Flags& flags, const Config& config) {
  return flags.is_changed("data_dir") &&
         (config.mode == Mode::kTrain || configure_data_set(flags, flags.text("data_dir")).has_own_classes());
}

void take_flags_from_timm(Flags& flags, const Config& config, const TimmConfig& timm) {
  const std::string source = flags.text("init_weights");
  std::vector<std::string> taken;
  const auto take = [&](const std::string& name, const auto& value) {
    if (flags.given.contains(name)) return;
    taken.push_back(fmt::format("--{}={}", name, value));
    try {
      flags.set_unless_given(name, parse_flags(std::span(taken).last(1)).values.at(name));
    } catch (const UserError& error) {
      throw UserError("the {} of {} asks for {} Give --{} to override it.", kTimmConfigFile, source, error.what(),
                      name);
    }
  };
  take("model", model_for(flags, timm).name);
  if (timm.image_size) take("image_size", *timm.image_size);
  if (timm.classes > 0 && !data_decides_classes(flags, config)) take("num_classes", timm.classes);
  if (!asks_for_other_preprocessor(flags)) {
    take("interpolation", timm.interpolation);
    take("crop_fraction", timm.crop_fraction);
    if (timm.crop_mode != "center") take("crop_mode", timm.crop_mode);
    take("mean", fmt::to_string(fmt::join(timm.mean, ",")));
    take("std", fmt::to_string(fmt::join(timm.deviation, ",")));
  }
  if (!taken.empty()) print_notice(fmt::format("from {}: {}", kTimmConfigFile, shell_line(taken)));
  if (!timm.changes.empty()) {
    print_notice(fmt::format("warning: {} was made with {}. cnnbench builds the plain {}, so its results may differ.",
                             source, fmt::join(timm.changes, ", "), timm.architecture));
  }
}

// The checkpoint supplies the settings. The model is still looked up, so that a new --init_weights with an old
// --train_dir is refused, and does not resume the old model.
void take_model_for_resume(Flags& flags, absl::FunctionRef<fs::path()> find_config) {
  TimmConfig timm;
  try {
    timm = read_timm_config(find_config());
  } catch (const UserError&) {
    return;
  }
  flags.set_unless_given("model", model_for(flags, timm).name);
}

}  // namespace

void configure_init_weights(Flags& flags, Config& config) {
  const std::string source = flags.text("init_weights");
  config.init_weights = source;
  if (source.starts_with("https://") || source.starts_with("http://"))
    throw UserError("--init_weights takes no URL. For a model on the hub, write hf://OWNER/NAME.");
  std::optional<HubModel> hub;
  if (is_hub_address(source)) hub.emplace(source, hub_settings());
  if (std::error_code absent; !hub && !fs::is_directory(source, absent)) return;
  const auto fetch = [&](const char* name) {
    return hub ? hub->fetch(name, std::string_view(name) != kTimmWeightsFile) : file_in_folder(source, name);
  };

  if (!list_checkpoints(config.saving.train_dir).empty()) {
    return take_model_for_resume(flags, [&] {
      const std::optional<fs::path> cached = hub ? hub->find_cached(kTimmConfigFile) : std::nullopt;
      return cached ? *cached : fetch(kTimmConfigFile);
    });
  }
  const TimmConfig timm = read_timm_config(fetch(kTimmConfigFile));
  take_flags_from_timm(flags, config, timm);
  const bool is_imagenet = timm.label_names.empty() && timm.classes == kImageNetClasses;
  config.init_class_names = is_imagenet ? imagenet_synsets() : timm.label_names;
  config.init_weights = fetch(kTimmWeightsFile);
}

}  // namespace cnnbench
