#include "cli/checkpoint_flags.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "checkpoint/train_dir.h"
#include "cli/configure_parts.h"
#include "cli/model_file_flags.h"
#include "cli/pretrained_flags.h"
#include "importer/importer.h"

namespace cnnbench {
namespace {

// Returns the words of a command line that set up the task as it was in training.
std::vector<std::string> task_flags(const Checkpoint& checkpoint) {
  std::map<std::string, nlohmann::json> flags = checkpoint.task_settings;
  const std::string& method = checkpoint.resize_method;
  // Release 0.2 stored the method only there.
  if (method.starts_with("tf1_")) flags.try_emplace("resize_method", method.substr(4));
  // The flowers have ImageNet's models, and differ from it only in their preprocessing.
  const bool is_flowers =
      checkpoint.data_name == "imagenet" && method == "pillow_bilinear" && flags["input_preprocessor"] == "default";
  flags["model"] = checkpoint.model;
  flags["data_name"] = is_flowers ? "flowers" : checkpoint.data_name;
  flags["num_classes"] = checkpoint.classes;
  std::vector<std::string> words;
  for (const auto& [name, value] : flags) {
    if (value.is_null()) continue;
    words.push_back(fmt::format("--{}={}", name, value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return words;
}

// Whether the checkpoint's split of this data leaves the very pictures that it was trained on.
bool was_trained_on(const Checkpoint& checkpoint, DataSet data, const Flags& trained) try {
  if (data.format != DataFormat::kPictureFiles || !data.request.validation_labels.empty()) return false;
  std::vector<Problem> unheeded;
  data.problems = &unheeded;
  data.labels = data.own_labels();
  data.validation_split = trained.get<double>("validation_split");
  data.seed = trained.get<int64_t>("tf_random_seed");
  const std::unique_ptr<Source> source = open_source(data, Split::kTraining);
  if (source->fingerprint() != checkpoint.data_fingerprint) return false;
  const std::vector<uint64_t>& known = checkpoint.picture_hashes;
  return known.empty() || std::ranges::find_first_of(known, hash_some_pictures(*source)) != known.end();
} catch (const UserError&) {
  return false;
}

// The names of the checkpoint's flags that hold for this run's data.
std::vector<std::string> flags_that_apply(const Checkpoint& checkpoint, const Flags& trained, const Flags& flags) {
  std::vector<std::string> names{"model",   "data_name",     "image_size", "input_preprocessor",
                                 "ml_perf", "resize_method", "background", "exif_orientation"};
  std::optional<DataSet> data;
  if (flags.is_changed("data_dir")) data = configure_data_set(flags, flags.text("data_dir"));

  const bool has_same_labelling = !data || data->class_names.empty() == checkpoint.class_names.empty();
  if (has_same_labelling) names.emplace_back("label_offset");
  if (!data || !data->matches_classes_by_name()) {
    if (has_same_labelling) names.emplace_back("num_classes");
  } else if (trained.is_changed("validation_split") && data->format == DataFormat::kPictureFiles) {
    const bool is_same = was_trained_on(checkpoint, *data, trained);
    if (is_same) names.emplace_back("validation_split");
    if (flags.given.contains("validation_split") ? flags.is_changed("validation_split") : is_same)
      names.emplace_back("tf_random_seed");
    if (!is_same && checkpoint.data_fingerprint && flags.is_changed("validation_split"))
      print_notice(
          "this data differs from the checkpoint's training data, so --validation_split may hold out pictures that "
          "were used for training. If it does, the accuracy will look too good.");
  }
  return names;
}

// A run that resumes takes from the checkpoint what the first run took from a config.json.
std::vector<std::string> flags_for_resume(const Checkpoint& checkpoint, const Flags& flags) {
  if (!checkpoint.graph.empty()) {
    std::vector<std::string> names{"model", "image_size", "input_preprocessor", "ml_perf", "resize_method"};
    if (!flags.is_changed("data_dir")) names.emplace_back("num_classes");
    return names;
  }
  std::error_code absent;
  if (!flags.is_changed("init_weights") || std::filesystem::is_regular_file(flags.text("init_weights"), absent))
    return {};
  if (flags.is_changed("data_dir")) return {"model", "image_size"};
  return {"model", "image_size", "num_classes"};
}

bool names_torchvision_model(const std::string& name) {
  const auto model = std::ranges::find(all_models(), name, &Model::name);
  return model != all_models().end() && model->is_torchvision;
}

}  // namespace

std::unique_ptr<Checkpoint> as_checkpoint(const std::filesystem::path& file) try {
  return std::make_unique<Checkpoint>(file);
} catch (const UserError&) {
  return nullptr;
}

std::unique_ptr<Checkpoint> checkpoint_to_load(const Flags& flags) {
  std::vector<std::filesystem::path> files = list_checkpoints(flags.text("train_dir"));
  if (flags.is_changed("init_weights")) files.emplace_back(flags.text("init_weights"));
  for (const std::filesystem::path& file : files) {
    if (std::unique_ptr<Checkpoint> checkpoint = as_checkpoint(file)) return checkpoint;
  }
  return nullptr;
}

void take_flags_from_checkpoint(Flags& flags, Config& config) {
  const bool trains = config.mode == Mode::kTrain;
  const std::unique_ptr<Checkpoint> checkpoint = checkpoint_to_load(flags);
  if (!checkpoint) return;
  const std::string model = flags.text("model");
  const bool has_graph = !checkpoint->graph.empty(), is_torchvision = names_torchvision_model(checkpoint->model);
  if (flags.given.contains("model") && (has_graph ? !names_onnx_file(model) : model != checkpoint->model)) return;
  if (trains && !has_graph && !(is_torchvision && (flags.is_changed("init_weights") || names_torchvision_model(model))))
    return;
  std::error_code absent;
  const bool has_lost_its_file =
      std::filesystem::path(model).filename() == checkpoint->model && !std::filesystem::exists(model, absent);
  if (has_graph && (!flags.given.contains("model") || has_lost_its_file)) config.use(model_in(*checkpoint));
  Flags trained;
  try {
    trained = parse_flags(task_flags(*checkpoint));
  } catch (const UserError&) {
    return;  // It is damaged.
  }

  if (flags.get<bool>("eval") && !config.classifies && !flags.is_changed("data_dir") && checkpoint->has_seen_real_data)
    print_notice("without --data_dir the pictures are synthetic, so the accuracy means nothing.");
  std::vector<std::string> names =
      trains ? flags_for_resume(*checkpoint, flags) : flags_that_apply(*checkpoint, trained, flags);
  const bool has_model = flags.given.contains("model") || std::ranges::count(names, "model") > 0;
  if (has_model && !asks_for_other_preprocessor(flags))
    names.insert(names.end(), kTorchvisionFlags.begin(), kTorchvisionFlags.end());

  std::vector<std::string> taken;
  for (const std::string& name : names) {
    // A torchvision model has a preprocessor of its own, unless even the default one is named.
    const bool overrides_model =
        name == "input_preprocessor" && (is_torchvision || (has_graph && trained.given.contains(name)));
    if (flags.given.contains(name) || (!trained.is_changed(name) && !overrides_model)) continue;
    flags.set_unless_given(name, trained.values.at(name));
    // That is the default. It only chooses the preprocessing, and would suggest that the data is ImageNet.
    if (name == "data_name" && trained.text(name) == "imagenet") continue;
    taken.push_back(fmt::format("--{}={}", name, setting_text(trained.values.at(name))));
  }
  if (!taken.empty()) print_notice(fmt::format("from the checkpoint: {}", shell_line(taken)));
}

void watch_task_flags(Config& config) {
  for (const Flag& flag : all_flags()) {
    const bool is_for_split = flag.name == "validation_split" || flag.name == "tf_random_seed";
    if (flag.reach == Reach::kTask && !(is_for_split && config.classifies))
      config.task_settings.insert(*config.settings.find(flag.name));
  }
  config.notice_changes = [now = nlohmann::json::parse(to_json(config.task_settings))](const std::string& checkpoint,
                                                                                       const nlohmann::json& trained) {
    for (const auto& [name, then] : trained.items()) {
      if (!now.contains(name) || now[name] == then || then.is_structured()) continue;
      const bool moves_split = name == "validation_split" || (name == "tf_random_seed" && now["validation_split"] != 0);
      print_notice(fmt::format(
          "{} was trained with --{}={}, but this run has {}.{}", checkpoint, name, then.dump(), now[name].dump(),
          moves_split ? " This matters only if you evaluate on the folder that was used for training: the evaluation "
                        "then includes training pictures, and the accuracy will look too good."
                      : ""));
    }
  };
}

bool wait_for_first_checkpoint(const Config& config) {
  bool has_waited = false;
  for (; list_checkpoints(config.saving.train_dir).empty(); has_waited = true) {
    log_line(fmt::format("Checkpoint not found in {}", config.saving.train_dir.string()));
    std::this_thread::sleep_for(std::chrono::seconds(config.evaluation.repeat_seconds));
  }
  return has_waited;
}

std::vector<std::string> trained_class_names(const Flags& flags) {
  const std::unique_ptr<Checkpoint> checkpoint = checkpoint_to_load(flags);
  return checkpoint ? checkpoint->class_names : std::vector<std::string>();
}

}  // namespace cnnbench
