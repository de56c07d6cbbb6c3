#include "checkpoint/checkpoint.h"

#include <algorithm>
#include <cmath>

#include <absl/crc/crc32c.h>
#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include "base/json.h"

namespace cnnbench {
namespace {

using Json = nlohmann::json;

// Format 2 only adds the graph of a model from an ONNX file. Other models keep format 1, which older releases read.
constexpr int kNewestFormat = 2;
constexpr const char* kGraphKey = "onnx_graph";
constexpr const char* kVersionKey = "cnnbench_format";
constexpr const char* kChecksumKey = "checksum";
constexpr const char* kHashesKey = "picture_hashes";
constexpr const char* kBestKey = "best";
constexpr const char* kFingerprintKey = "data_fingerprint";

// A folder's name need not be UTF-8.
std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json describe(const Preprocessing& preprocessing) {
  constexpr std::array kMethods{"tf1_nearest", "tf1_bilinear",    "tf1_bicubic",
                                "tf1_area",    "pillow_bilinear", "pillow_bicubic"};
  const int64_t side = preprocessing.image_size;
  const int64_t resized = preprocessing.evaluation_size({side, side}).height;
  const auto& [background, turns_upright] = preprocessing.appearance;
  return {{"channels", "RGB"},
          {"background", background ? Json(*background) : Json()},
          {"exif_orientation", turns_upright},
          {"resize_method", kMethods[static_cast<size_t>(preprocessing.resize.value_or(ResizeMethod::kBilinear))]},
          {preprocessing.pipeline == Pipeline::kCifar || preprocessing.squashes ? "resize_both_sides"
                                                                                : "resize_shorter_side",
           resized},
          {"center_crop", side},
          {"pixel_range", {0, 255}},
          {"mean", preprocessing.normalization.mean},
          {"std", preprocessing.normalization.deviation}};
}

// It covers the content and not the layout, so that a file still passes after another library has rewritten it.
class Checksum {
 public:
  explicit Checksum(const Metadata& metadata) {
    for (const auto& [key, value] : metadata) {
      if (key != kChecksumKey) add(fmt::format("{}={}\n", key, value));
    }
  }
  void start_tensor(const std::string& name, const Shape& shape) {
    add(fmt::format("{}[{}]\n", name, fmt::join(shape, ",")));
  }
  void add(std::string_view bytes) { crc_ = absl::ExtendCrc32c(crc_, bytes); }
  std::string text() const { return fmt::format("crc32c:{:08x}", static_cast<uint32_t>(crc_)); }

 private:
  absl::crc32c_t crc_{0};
};

std::string unaveraged_name(const std::string& parameter) { return parameter + "/unaveraged"; }

std::vector<std::string> slot_names(const std::vector<Parameter>& parameters, const Optimizer& optimizer) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    if (!parameter.is_trained()) continue;
    for (const Optimizer::Slot& slot : optimizer.slots()) names.push_back(slot_name(parameter.name, slot.name));
  }
  return names;
}

// Maps each name in the file to the name in the store. An average takes its parameter's name, so that every reader of
// the file uses it.
std::map<std::string, std::string> saved_names(const Config& config, const std::vector<Parameter>& parameters) {
  std::map<std::string, std::string> names;
  for (const Parameter& parameter : parameters) {
    const bool is_averaged = config.step.averages && parameter.changes();
    if (is_averaged) names[unaveraged_name(parameter.name)] = parameter.name;
    if (parameter.role != Parameter::Role::kFixed)
      names[parameter.name] = is_averaged ? average_name(parameter.name) : parameter.name;
  }
  for (const std::string& slot : slot_names(parameters, config.step.optimizer)) names[slot] = slot;
  return names;
}

Metadata metadata_of(const Config& config, const Store& store, Position position, const Provenance& provenance) {
  const auto& [kernels, fingerprint, validation_fingerprint, picture_hashes] = provenance;
  Metadata metadata{{kVersionKey, std::to_string(config.model->file ? kNewestFormat : 1)},
                    {"model", config.model->name},
                    {"data_name", std::string(config.model->data_name)},
                    {"classes", std::to_string(config.network.classes)},
                    {"class_names", text_of(config.class_names)},
                    {"flags", text_of(Json::parse(to_json(config.task_settings)))},
                    {"preprocessing", text_of(describe(config.preprocessing))},
                    {"run", text_of({{"real_data", config.data.has_value()},
                                     {"init_weights", !config.init_weights.empty()},
                                     {"global_batch", config.global_batch()}})},
                    {"step", std::to_string(position.step)},
                    {"examples", std::to_string(position.examples)},
                    {"updates", std::to_string(store.get<int64_t>(kUpdates))},
                    {"kernels", text_of({{"facts", kernels.facts}, {"choices", kernels.choices}})}};
  if (config.model->file) metadata[kGraphKey] = absl::Base64Escape(config.model->file->graph);
  if (fingerprint) metadata[kFingerprintKey] = std::to_string(*fingerprint);
  if (!picture_hashes.empty()) metadata[kHashesKey] = text_of(picture_hashes);
  if (const auto& best = position.best) {
    metadata[kBestKey] = text_of({{"step", best->step},
                                  {"top_1", best->top_1},
                                  {"loss", best->loss},
                                  {"examples", best->examples},
                                  {"is_kept", best->is_kept},
                                  {"later_evaluations", best->later_evaluations},
                                  {"last_evaluated_step", best->last_evaluated_step},
                                  {kFingerprintKey, validation_fingerprint}});
  }
  if (config.step.scale_interval) {
    metadata["loss_scale"] = text_of(store.get<float>(kLossScale));
    metadata["loss_scale_good_steps"] = std::to_string(store.get<int64_t>(kGoodSteps));
  }
  return metadata;
}

// These return the text under a key, and that text parsed as JSON.
const std::string& text_at(const SafetensorsFile& file, const char* key) {
  const auto entry = file.metadata().find(key);
  if (entry == file.metadata().end()) throw DamagedFile(file.path(), fmt::format("its metadata has no '{}'", key));
  return entry->second;
}

template <class T>
T value_at(const SafetensorsFile& file, const char* key, const char* pointer = "") {
  const std::string& text = text_at(file, key);
  try {
    return parse_json(text).at(Json::json_pointer(pointer)).get<T>();
  } catch (const std::exception&) {
    throw DamagedFile(file.path(), fmt::format("its metadata has no valid '{}'", key));
  }
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Config& config, const Trainer& trainer, Position position,
                     const Provenance& provenance, bool require_finite) {
  const Store& store = trainer.store();
  std::map<std::string, TensorToWrite> tensors;
  const std::map<std::string, std::string> names = saved_names(config, trainer.parameters());
  for (const auto& [saved_name, name] : names) {
    tensors[saved_name] = {store.map().at(name).type, [&store, name](ByteSink sink) {
                             store.for_each_chunk(name, [&](std::span<const float> values) { sink(bytes_of(values)); });
                           }};
  }

  Metadata metadata = metadata_of(config, store, position, provenance);
  Checksum checksum(metadata);
  for (const auto& [name, tensor] : tensors) {
    checksum.start_tensor(name, tensor.type.shape);
    store.for_each_chunk(names.at(name), [&](std::span<const float> values) {
      if (require_finite && !std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
        throw Diverged(position.step, name);
      }
      checksum.add(bytes_of(values));
    });
  }
  metadata[kChecksumKey] = checksum.text();
  write_safetensors(path, metadata, tensors);
}

Metadata onnx_metadata(const Config& config, int64_t step) {
  return {{"model", config.model->name},
          {"step", std::to_string(step)},
          {"class_names", text_of(config.class_names)},
          {"preprocessing", text_of(describe(config.preprocessing))}};
}

int64_t checkpoint_bytes(const Config& config, const Plan& plan) {
  int64_t bytes = 0;
  for (const auto& [saved_name, name] : saved_names(config, plan.parameters)) bytes += plan.store.at(name).type.bytes();
  return bytes;
}

bool Checkpoint::is_one(const SafetensorsFile& file) { return file.metadata().contains(kVersionKey); }

Checkpoint::Checkpoint(const std::filesystem::path& path) : file_(path) {
  if (const auto version = value_at<int64_t>(file_, kVersionKey); version < 1 || version > kNewestFormat) {
    verify();  // The number itself may be damaged.
    throw UserError("{} has checkpoint format {}, and this release reads up to format {}. Use a later cnnbench.",
                    path.string(), version, kNewestFormat);
  }
  model = text_at(file_, "model");
  if (file_.metadata().contains(kGraphKey) && !absl::Base64Unescape(text_at(file_, kGraphKey), &graph))
    throw DamagedFile(path, "its graph is not in Base64");
  data_name = text_at(file_, "data_name");
  classes = value_at<int64_t>(file_, "classes");
  image_size = value_at<int64_t>(file_, "flags", "/image_size");
  task_settings = value_at<Json::object_t>(file_, "flags");
  resize_method = value_at<std::string>(file_, "preprocessing", "/resize_method");
  class_names = value_at<std::vector<std::string>>(file_, "class_names");
  has_seen_real_data = value_at<bool>(file_, "run", "/real_data");
  if (file_.metadata().contains(kFingerprintKey)) data_fingerprint = value_at<uint64_t>(file_, kFingerprintKey);
  if (file_.metadata().contains(kHashesKey)) picture_hashes = value_at<std::vector<uint64_t>>(file_, kHashesKey);
  position = {value_at<int64_t>(file_, "step"), value_at<int64_t>(file_, "examples")};
  if (file_.metadata().contains(kBestKey)) {
    position.best = {value_at<int64_t>(file_, kBestKey, "/step"),
                     value_at<double>(file_, kBestKey, "/top_1"),
                     value_at<double>(file_, kBestKey, "/loss"),
                     value_at<int64_t>(file_, kBestKey, "/examples"),
                     value_at<bool>(file_, kBestKey, "/is_kept"),
                     value_at<int64_t>(file_, kBestKey, "/later_evaluations"),
                     value_at<int64_t>(file_, kBestKey, "/last_evaluated_step")};
  }
  kernels = {value_at<Metadata>(file_, "kernels", "/facts"), value_at<KernelChoices>(file_, "kernels", "/choices")};
}

void Checkpoint::verify() const {
  Checksum checksum(file_.metadata());
  for (const auto& [name, entry] : file_.tensors()) {
    if (entry.dtype != "F32") throw DamagedFile(file_.path(), name + " is not fp32");
    checksum.start_tensor(name, entry.shape);
    file_.read_bytes(name, [&](std::string_view piece) { checksum.add(piece); });
  }
  if (checksum.text() != text_at(file_, kChecksumKey)) throw DamagedFile(file_.path(), "it fails its checksum");
}

void Checkpoint::require_same_model(const Config& config) const {
  const std::optional<ModelFile>& source = config.model->file;
  if (source ? graph == source->graph : model == config.model->name && data_name == config.model->data_name) return;
  if (source && !graph.empty()) {
    throw UserError("{} has a different graph from --model={}. Leave --model out to use the checkpoint's graph.",
                    file_.path().string(), config.model->name);
  }
  throw UserError("{} is a checkpoint of --model={} --data_name={}, but this run has --model={} --data_name={}.",
                  file_.path().string(), model, data_name, config.model->name, config.model->data_name);
}

bool Checkpoint::has_same_classes(const Config& config) const {
  return classes == config.network.classes &&
         (class_names.empty() || config.class_names.empty() || text_of(class_names) == text_of(config.class_names));
}

void Checkpoint::require_same_task(const Config& config, std::optional<uint64_t> fingerprint) const {
  require_same_model(config);
  if (!has_same_classes(config)) {
    throw UserError(
        "{} was trained on {}. To start from its weights, give it as --init_weights, with a new --train_dir.",
        file_.path().string(),
        classes == config.network.classes
            ? "classes with different names"
            : fmt::format("{} classes, and this run has {}", classes, config.network.classes));
  }
  config.notice_changes(file_.path(), task_settings);
  if (config.mode != Mode::kTrain) return;

  // Each of these mistakes would overwrite good checkpoints with worthless ones.
  const std::string path = file_.path();
  if (has_seen_real_data && !config.data) {
    throw UserError("{} was trained on real data, but this run has no --data_dir.", path);
  }
  if (value_at<bool>(file_, "run", "/init_weights") && config.init_weights.empty() && !config.rate.initial) {
    throw UserError(
        "{} is from fine-tuning, and the model's default learning rate is far too high for that. Keep --init_weights "
        "in the command, or give --init_learning_rate.",
        path);
  }
  if (position.best && position.best->is_kept && !config.evaluation.keeps_best) {
    throw UserError(
        "{} is from a run that keeps its best checkpoint, which this run would lose. Add --keep_best_checkpoint, or "
        "give a checkpoint as --init_weights, with a new --train_dir.",
        path);
  }
  if (data_fingerprint && data_fingerprint != fingerprint) {
    print_notice(fmt::format(
        "{} was trained on other examples. The training data has changed, so this epoch will repeat some and leave "
        "out others.{}",
        path,
        config.data && config.data->validation_split > 0
            ? " The pictures that --validation_split holds out now may have been used for training."
            : ""));
  }
  if (const auto batch = value_at<int64_t>(file_, "run", "/global_batch"); batch != config.global_batch()) {
    print_notice(
        fmt::format("{} was trained at batch size {}. For --num_epochs and the learning rate schedule, its {} steps "
                    "now count as steps at batch size {}.",
                    path, batch, position.step, config.global_batch()));
  }
}

Position Checkpoint::position_for(const Config& config, const Provenance& provenance) const {
  const EvaluationOptions& options = config.evaluation;
  if (position.best && options.tracks_best() && position.best->is_kept == options.keeps_best) {
    if (value_at<uint64_t>(file_, kBestKey, "/data_fingerprint") == provenance.validation_fingerprint) return position;
    print_notice(fmt::format("the examples for evaluation have changed, so step {} no longer counts as the best.",
                             position.best->step));
  }
  return {position.step, position.examples};
}

void Checkpoint::load_tensor(const std::string& name, Store& store) const { load_tensor(name, name, store); }

void Checkpoint::load_tensor(const std::string& saved_name, const std::string& name, Store& store) const {
  const auto entry = file_.tensors().find(saved_name);
  const TensorType& type = store.map().at(name).type;
  if (entry == file_.tensors().end() || entry->second.shape != type.shape) {
    throw UserError("{} has no {} of the shape {} that this run needs. It was trained with --image_size={}.",
                    file_.path().string(), saved_name, type.shape, image_size);
  }
  int64_t first = 0;
  file_.read_bytes(saved_name, [&](std::string_view piece) {
    store.write(name, std::span(piece), first);
    first += piece.size() / sizeof(float);
  });
}

std::vector<float> Checkpoint::values_of(const Parameter& parameter) const {
  const auto entry = file_.tensors().find(parameter.name);
  if (entry == file_.tensors().end() || entry->second.shape != parameter.shape)
    throw DamagedFile(file_.path(), "it lacks " + parameter.name);
  return file_.read_floats(parameter.name);
}

Metadata Checkpoint::onnx_metadata() const {
  Metadata metadata;
  for (const char* key : {"model", "step", "class_names", "preprocessing"}) metadata[key] = text_at(file_, key);
  if (task_settings.value("input_preprocessor", Json("")).is_null()) metadata.erase("preprocessing");
  return metadata;
}

void Checkpoint::load_parameters(Trainer& trainer) const {
  for (const Parameter& parameter : trainer.parameters()) {
    if (parameter.role != Parameter::Role::kFixed)
      load_tensor(parameter.name, trainer.inferred_name(parameter), trainer.store());
  }
  trainer.parameters_changed();
}

void Checkpoint::load_training_state(const Config& config, Trainer& trainer) const {
  Store& store = trainer.store();
  const auto has = [&](const std::string& name) { return file_.tensors().contains(name); };
  for (const Parameter& parameter : trainer.parameters()) {
    if (const std::string& name = parameter.name; has(unaveraged_name(name))) {
      load_tensor(unaveraged_name(name), name, store);
    } else if (trainer.inferred_name(parameter) != name) {
      load_tensor(name, store);
    }
  }
  const std::vector<std::string> slots = slot_names(trainer.parameters(), config.step.optimizer);
  if (std::ranges::all_of(slots, has)) {
    for (const std::string& name : slots) load_tensor(name, store);
    store.set(kUpdates, value_at<int64_t>(file_, "updates"));
  } else {
    print_notice(
        fmt::format("{} was trained with another optimizer or more frozen layers, so the optimizer starts afresh.",
                    file_.path().string()));
  }
  if (config.step.scale_interval && file_.metadata().contains("loss_scale")) {
    store.set(kLossScale, value_at<float>(file_, "loss_scale"));
    store.set(kGoodSteps, value_at<int64_t>(file_, "loss_scale_good_steps"));
  }
}

}  // namespace cnnbench
