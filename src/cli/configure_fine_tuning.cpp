#include <algorithm>
#include <cmath>

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include "base/lists.h"
#include "base/text.h"
#include "cli/configure_parts.h"

namespace cnnbench {
namespace {

// Lists the layers at the top of the model's tree, in their order. If that is one long list of blocks, it lists these.
std::vector<std::string> outer_layers(const std::vector<Parameter>& parameters) {
  std::vector<std::string> layers;
  for (const Parameter& parameter : parameters) {
    const std::string& name = parameter.name;
    size_t end = name.find('/');
    if (end == name.npos || parameter.is_in_last_layer()) continue;
    if (std::isdigit(name[end + 1]) != 0) end = name.find('/', end + 1);
    if (layers.empty() || layers.back() != name.substr(0, end)) layers.push_back(name.substr(0, end));
  }
  return layers;
}

// Counts the parameters up to the end of the layer, which may have our name or PyTorch's.
int64_t count_frozen(const Config& config, const std::string& layer) {
  NetworkOptions options = config.network;
  options.batch = config.model->smallest_batch();
  const std::vector<Parameter> parameters = build_network(*config.model, options).parameters;
  const auto with_dots = [](const std::string& name) { return absl::StrReplaceAll(name, {{"/", "."}}); };
  const auto count_through = [&](absl::FunctionRef<std::string(const Parameter&)> name_of) {
    const auto is_in_layer = [&](const Parameter& p) { return name_of(p).starts_with(with_dots(layer) + "."); };
    return parameters.rend() - std::find_if(parameters.rbegin(), parameters.rend(), is_in_layer);
  };
  const int64_t backbone = std::ranges::find_if(parameters, &Parameter::is_in_last_layer) - parameters.begin();
  int64_t count = layer == "backbone" ? backbone : count_through([&](const Parameter& p) { return with_dots(p.name); });
  if (count == 0 && config.model->is_torchvision)
    count = count_through([&](const Parameter& p) { return torch_name(*config.model, p.name); });
  if (count > backbone)
    throw UserError("--freeze={} would leave nothing to train. --freeze=backbone trains only the last layer.", layer);
  if (count == 0) {
    throw UserError("--freeze={}: {} has no such layer. Give 'backbone', one of {}, or a layer within those.", layer,
                    config.model->name, fmt::join(outer_layers(parameters), ", "));
  }
  return count;
}

float class_weight_in(std::string_view text) {
  float weight = 0;
  if (absl::SimpleAtof(text, &weight) && std::isfinite(weight) && weight >= 0) return weight;
  throw UserError("--class_weights: '{}' is not a weight. Give 'balanced', or numbers from 0 up, as in cat:2,dog:0.5.",
                  text);
}

// Classes go by number only if they have no names, as folders may be named by numbers.
int64_t class_named(const Config& config, const std::string& name) {
  const std::vector<std::string>& names = config.class_names;
  if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  int64_t number = 0;
  if (names.empty() && absl::SimpleAtoi(name, &number) && number >= 0 && number < config.network.classes) return number;
  throw UserError("--class_weights: there is no class {:?}.{}", name,
                  did_you_mean(name, std::vector<std::string_view>(names.begin(), names.end())));
}

void configure_class_weights(const Flags& flags, Config& config) {
  const auto items = flags.get<std::vector<std::string>>("class_weights");
  config.step.weighs_classes = !items.empty();
  if (items.empty()) return;
  if (items == std::vector<std::string>{"balanced"}) {
    if (!config.data) throw UserError("--class_weights=balanced needs a --data_dir.");
    return;
  }
  std::vector<float>& weights = config.class_weights;
  const auto has_name = [](const std::string& item) { return item.find(':') != item.npos; };
  if (std::ranges::all_of(items, has_name)) {
    weights.assign(config.network.classes, 1);
    for (const std::string& item : items) {
      const size_t colon = item.rfind(':');
      weights[class_named(config, item.substr(0, colon))] = class_weight_in(item.substr(colon + 1));
    }
    return;
  }
  weights = vector_of(items, class_weight_in);
  if (std::ssize(weights) != config.network.classes) {
    throw UserError("--class_weights has {}, but the model has {} classes.", count_of(weights.size(), "weight"),
                    config.network.classes);
  }
}

}  // namespace

void configure_fine_tuning(Flags& flags, Config& config) {
  if (config.mode != Mode::kTrain) return;
  if (flags.is_changed("freeze")) config.network.frozen_parameters = count_frozen(config, flags.text("freeze"));
  config.network.freezes_norms = flags.get<bool>("freeze_batch_norm");
  config.rate.backbone_factor = flags.get<double>("backbone_rate_factor");
  config.rate.last_layer_epochs = flags.get<double>("num_last_layer_epochs");
  config.network.zeroes_last_layer = config.rate.last_layer_epochs > 0;
  config.rate.average_decay = flags.get<double>("moving_average_decay");
  if (config.rate.average_decay == 1) throw UserError("--moving_average_decay must be less than 1.");
  config.step.averages = config.rate.average_decay > 0;
  configure_class_weights(flags, config);
}

}  // namespace cnnbench
