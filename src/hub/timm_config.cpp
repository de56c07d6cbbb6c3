#include "hub/timm_config.h"

#include "base/file.h"
#include "base/json.h"

namespace cnnbench {
namespace {

using Json = nlohmann::json;

// Leaves `value` as it is if the key is missing or null.
template <class T>
void read_key(const Json& object, const char* key, T& value) try {
  if (object.contains(key) && !object[key].is_null()) value = object[key].get<T>();
} catch (const Json::exception&) {
  throw UserError("its '{}' has the wrong type", key);
}

int64_t to_count(double number, const char* key) {
  if (number < 0 || number > 1 << 24) throw UserError("its '{}' is out of range", key);
  return static_cast<int64_t>(number);
}

std::optional<int64_t> image_size_in(const Json& pretrained) {
  std::vector<double> size;
  read_key(pretrained, "input_size", size);
  if (size.empty()) return std::nullopt;
  if (size.size() != 3 || size[0] != 3 || size[1] != size[2])
    throw UserError("its 'input_size' is {}, but cnnbench takes only square RGB pictures",
                    pretrained["input_size"].dump());
  return to_count(size[1], "input_size");
}

// The names are a list, or an object whose keys are the numbers of the outputs.
std::vector<std::string> label_names_in(const Json& root) {
  const char* key = root.contains("label_names") ? "label_names" : "labels";
  std::vector<std::string> names;
  if (!root.contains(key) || !root[key].is_object()) {
    read_key(root, key, names);
    return names;
  }
  names.resize(root[key].size());
  for (size_t output = 0; output < names.size(); ++output)
    read_key(root[key], std::to_string(output).c_str(), names[output]);
  return names;
}

std::vector<std::string> changes_in(const Json& root) {
  Json::object_t arguments;
  read_key(root, "model_args", arguments);
  if (root.contains("global_pool")) arguments.emplace("global_pool", root["global_pool"]);
  std::vector<std::string> changes;
  for (const auto& [name, value] : arguments) {
    const bool is_harmless = name == "num_classes" || name == "img_size" || name == "in_chans" ||
                             name.find("drop") != std::string::npos ||
                             (name == "global_pool" && (value == "avg" || value == "token"));
    if (!is_harmless) changes.push_back(fmt::format("{}={}", name, value.dump()));
  }
  return changes;
}

TimmConfig parse_timm_config(std::string_view text) {
  if (is_git_lfs_pointer(text)) throw UserError("it is a Git LFS pointer. Run 'git lfs pull' in its folder");
  const Json root = parse_json(text);
  TimmConfig config;
  read_key(root, "architecture", config.architecture);
  if (config.architecture.empty()) {
    if (root.contains("architectures") || root.contains("model_type"))
      throw UserError(
          "it describes a model of the transformers library. Use a timm model, such as hf://timm/resnet50.a1_in1k");
    throw UserError("it names no 'architecture'");
  }
  config.architecture = config.architecture.substr(0, config.architecture.find('.'));  // A tag may follow the name.

  // Older releases of timm wrote all keys at the top level.
  const Json& pretrained = root.contains("pretrained_cfg") ? root["pretrained_cfg"] : root;
  if (!pretrained.is_object()) throw UserError("its 'pretrained_cfg' has the wrong type");
  double classes = config.classes;
  read_key(pretrained, "num_classes", classes);
  read_key(root, "num_classes", classes);
  config.classes = to_count(classes, "num_classes");
  config.label_names = label_names_in(root);
  if (config.label_names.empty()) config.label_names = label_names_in(pretrained);
  if (std::ssize(config.label_names) != config.classes) config.label_names.clear();  // They are an earlier head's.
  config.changes = changes_in(root);

  config.image_size = image_size_in(pretrained);
  read_key(pretrained, "interpolation", config.interpolation);
  read_key(pretrained, "crop_mode", config.crop_mode);
  read_key(pretrained, "crop_pct", config.crop_fraction);
  read_key(pretrained, "mean", config.mean);
  read_key(pretrained, "std", config.deviation);
  return config;
}

}  // namespace

TimmConfig read_timm_config(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  try {
    return parse_timm_config(text);
  } catch (const UserError& error) {
    throw UserError("cannot use {}: {}.", path.string(), error.what());
  }
}

}  // namespace cnnbench
