#include "cli/checkpoint_flags.h"

#include <thread>

#include "base/text.h"
#include "cli/configure_parts.h"
#include "train/train_dir.h"

namespace cnnbench {
namespace {

// Only its header is read. What is wrong with a file is reported when it is loaded.
std::unique_ptr<Checkpoint> checkpoint_to_load(const Flags& flags) {
  std::vector<std::filesystem::path> files = list_checkpoints(flags.find<std::string>("train_dir").value_or(""));
  if (flags.is_changed("init_weights")) files.emplace_back(flags.get<std::string>("init_weights"));
  for (const std::filesystem::path& file : files) {
    try {
      return std::make_unique<Checkpoint>(file);
    } catch (const UserError&) {
      continue;
    }
  }
  return nullptr;
}

// Whether the checkpoint's split of this data leaves the very pictures that it was trained on.
bool was_trained_on(const Checkpoint& checkpoint, DataSet data, const Flags& trained) try {
  if (data.format != DataFormat::kClassFolders || !data.validation_labels.empty()) return false;
  std::vector<Problem> unheeded;
  data.problems = &unheeded;
  data.labels = data.own_labels();
  data.validation_split = trained.get<double>("validation_split");
  data.seed = trained.get<int64_t>("tf_random_seed");
  return open_source(data, Split::kTraining)->fingerprint() == checkpoint.data_fingerprint;
} catch (const UserError&) {
  return false;
}

// The names of the checkpoint's flags that hold for this run's data.
std::vector<std::string> flags_that_apply(const Checkpoint& checkpoint, const Flags& trained, const Flags& flags) {
  std::vector<std::string> names{"model", "data_name", "image_size", "input_preprocessor", "ml_perf", "resize_method"};
  std::optional<DataSet> data;
  if (flags.is_changed("data_dir")) data = configure_data_set(flags, flags.get<std::string>("data_dir"));
  if (!data && checkpoint.has_seen_real_data && flags.get<bool>("eval"))
    print_notice("without --data_dir the pictures are synthetic, so the accuracy means nothing.");

  const bool has_same_labelling = !data || data->class_names.empty() == checkpoint.class_names.empty();
  if (has_same_labelling) names.emplace_back("label_offset");
  if (!data || data->format != DataFormat::kClassFolders) {
    if (has_same_labelling) names.emplace_back("num_classes");
  } else if (trained.is_changed("validation_split")) {
    const bool is_same = was_trained_on(checkpoint, *data, trained);
    if (is_same) names.emplace_back("validation_split");
    if (flags.given.contains("validation_split") ? flags.is_changed("validation_split") : is_same)
      names.emplace_back("tf_random_seed");
    if (!is_same && checkpoint.data_fingerprint && flags.is_changed("validation_split"))
      print_notice("these are not the pictures that training split, so the held-out ones may have been trained on.");
  }
  return names;
}

}  // namespace

void take_flags_from_checkpoint(Flags& flags) {
  if (!flags.get<bool>("eval") && !flags.get<bool>("forward_only")) return;
  const std::unique_ptr<Checkpoint> checkpoint = checkpoint_to_load(flags);
  if (!checkpoint || (flags.given.contains("model") && flags.get<std::string>("model") != checkpoint->model)) return;
  Flags trained;
  try {
    trained = parse_flags(checkpoint->task_flags());
  } catch (const UserError&) {
    return;  // It is damaged.
  }

  std::vector<std::string> taken;
  for (const std::string& name : flags_that_apply(*checkpoint, trained, flags)) {
    // A _torch model has a preprocessor of its own, unless even the default one is named.
    const bool overrides_model = name == "input_preprocessor" && checkpoint->model.ends_with("_torch");
    if (flags.given.contains(name) || (!trained.is_changed(name) && !overrides_model)) continue;
    flags.set_unless_given(name, trained.values.at(name));
    taken.push_back(fmt::format("--{}={}", name, setting_text(trained.values.at(name))));
  }
  if (!taken.empty()) print_notice(fmt::format("from the checkpoint: {}", shell_line(taken)));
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
