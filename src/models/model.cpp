#include "models/model.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "base/error.h"
#include "base/text.h"

namespace cnnbench {

namespace {

// Suggests a substitute for a model that tf_cnn_benchmarks imported from another package.
std::optional<std::string> stand_in_for(std::string_view name, std::string_view data_name) {
  if (name == "nasnet") return data_name == "cifar10" ? "densenet100_k12" : "mobilenet";
  if (name == "nasnetlarge") return "inception4";
  if (!absl::ConsumePrefix(&name, "official_resnet")) return std::nullopt;
  const bool v2 = absl::ConsumeSuffix(&name, "_v2");
  if (name == "18" || name == "34") return fmt::format("resnet{}_torch", name);
  const std::string_view depth = name == "200" ? "152" : name == "101" || name == "152" ? name : "50";
  return fmt::format("resnet{}{}", depth, v2 ? "_v2" : depth == "50" ? "_v1.5" : "_torch");
}

// Other libraries write the same names with other marks and endings, as "MobileNet-V2" for mobilenetv2_100.
std::string suggest_model(std::string_view typed, std::span<const std::string_view> names) {
  const auto letters_of = [](std::string_view name) {
    std::string letters = absl::AsciiStrToLower(name);
    std::erase_if(letters, [](char c) { return !absl::ascii_isalnum(c); });
    return letters;
  };
  if (const size_t dot = typed.find('.'); dot != typed.npos && find_timm_model(typed.substr(0, dot)))
    return fmt::format(" For pretrained weights, give --init_weights=hf://timm/{}.", typed);
  const std::string letters = letters_of(typed);
  const auto found =
      std::ranges::find_if(names, [&](std::string_view name) { return absl::StrContains(letters_of(name), letters); });
  return letters.size() >= 3 && found != names.end() ? fmt::format(" Did you mean {}?", *found)
                                                     : did_you_mean(typed, names);
}

// The chance grows evenly from the first branch to the last.
void set_drop_path_chances(const Model& model, const NetworkOptions& options, Graph& graph) {
  if (options.drop_path == 0 || options.phase != Phase::kTraining || !options.dropout) return;
  std::vector<Dropout*> branches;
  for (Node& node : graph.nodes()) {
    if (auto* op = std::get_if<Dropout>(&node.op); op && op->drops_examples) branches.push_back(op);
  }
  if (branches.size() < 2)
    throw UserError(
        "--drop_path is for ImageNet's ResNets, MobileNet V2 and V3, EfficientNet, ConvNeXt and ViT, not {}.",
        model.name);
  for (size_t i = 0; i < branches.size(); ++i) branches[i]->keep = 1 - options.drop_path * i / (branches.size() - 1);
}

}  // namespace

const std::vector<Model>& all_models() {
  static const std::vector<Model> kModels = [] {
    std::vector<Model> models;
    for (auto [family, members] : {std::pair{"Plain networks and VGG", plain_models()},
                                   {"Inception", inception_models()},
                                   {"ResNet, ResNeXt and Wide ResNet", resnet_models()},
                                   {"MobileNet", mobilenet_models()},
                                   {"EfficientNet", efficientnet_models()},
                                   {"ConvNeXt", convnext_models()},
                                   {"Vision Transformer", vit_models()},
                                   {"ResNet", cifar_resnet_models()},
                                   {"DenseNet", densenet_models()}}) {
      for (Model& model : members) models.emplace_back(std::move(model)).family = family;
    }
    return models;
  }();
  return kModels;
}

const Model& find_model(std::string_view name, std::string_view data_name) {
  std::vector<std::string_view> names;
  for (const Model& model : all_models()) {
    if (model.data_name != data_name) continue;
    if (model.name == name) return model;
    names.push_back(model.name);
  }
  if (const auto other = std::ranges::find(all_models(), name, &Model::name); other != all_models().end()) {
    throw UserError("{0} is a model for {1}, not {2}. Add --data_name={1}.", name, other->data_name, data_name);
  }
  if (name == "ssd300" || name == "ncf" || name == "deepspeech2") {
    throw UserError("--model={} is not offered: cnnbench runs image classifiers only.", name);
  }
  if (const auto nearest = stand_in_for(name, data_name)) {
    throw UserError("--model={} is not offered. The nearest model is {}.", name, *nearest);
  }
  if (name.find('/') != name.npos)
    throw UserError("there is no model '{}'. A model in a file must be in the ONNX format, and end in .onnx.", name);
  throw UserError("there is no model '{}'.{} 'cnnbench models' lists them all.", name, suggest_model(name, names));
}

Network build_network(const Model& model, const NetworkOptions& options) {
  Draft draft{options};
  const Scope net(draft);
  Graph& graph = net.graph();
  Value images = graph.load(
      in_phase(options.phase, kImages),
      {options.from_bytes ? DType::kU8 : DType::kF32, {options.batch, options.image_size, options.image_size, 3}});
  draft.network.images = images;
  if (const auto& scale = options.from_bytes) {
    images = (net / "input").apply(ScalePixels{scale->mean, scale->deviation, options.dtype}, {images});
  } else if (options.dtype != DType::kF32) {
    images = (net / "input").apply(Cast{options.dtype}, {images});
  }
  const Value features = model.features(net, images);
  draft.network.logits = model.file ? features : last_layer(net, features);
  set_drop_path_chances(model, options, graph);

  for (const Node& update : draft.statistics_updates) {
    const Values updated = graph.add(update.layer, update.op, update.inputs);
    for (size_t i = 0; i < updated.size(); ++i) graph.store(updated[i], graph.name(update.inputs[i]));
  }
  return std::move(draft.network);
}

NetworkSize measure(const Network& network) {
  NetworkSize size;
  for (const Parameter& parameter : network.parameters) {
    if (parameter.is_trained()) size.trained_parameters += network.graph.type(parameter.value).elements();
  }
  for (const Node& node : network.graph.nodes()) size.multiply_adds += flops_of(node.op) / 2;
  return size;
}

}  // namespace cnnbench
