#include "models/model.h"

#include "base/error.h"
#include "base/text.h"

namespace cnnbench {

const std::vector<Model>& all_models() {
  static const std::vector<Model> kModels = [] {
    std::vector<Model> models;
    for (const auto& family : {plain_models(), resnet_models()})
      models.insert(models.end(), family.begin(), family.end());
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
  for (const Model& model : all_models()) {
    if (model.name == name) {
      throw UserError("{} is a model for {}, not {}. Add --data_name={}.", name, model.data_name, data_name,
                      model.data_name);
    }
  }
  if (name == "ssd300" || name == "ncf" || name == "deepspeech2") {
    throw UserError("--model={} is not offered: cnnbench runs image classifiers only.", name);
  }
  throw UserError("there is no model '{}'.{} 'cnnbench models' lists them all.", name, did_you_mean(name, names));
}

Network build_network(const Model& model, const NetworkOptions& options) {
  Draft draft;
  const Scope net(draft);
  Graph& graph = net.graph();
  Value images = graph.load(kImages, {DType::kF32, {options.batch, options.image_size, options.image_size, 3}});
  if (options.dtype != DType::kF32) images = (net / "input").apply(Cast{options.dtype}, {images});
  draft.network.logits = logits(net / "logits", model.features(net, images), options.classes);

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
