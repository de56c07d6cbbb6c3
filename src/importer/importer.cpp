#include "importer/importer.h"

#include <algorithm>

#include <absl/strings/match.h>

#include "base/file.h"
#include "base/text.h"
#include "importer/translation.h"

namespace cnnbench {
namespace {

using importer::OnnxFile;

// Goes back from a value, past the nodes whose op is one of O.
template <class... O>
Value before(const importer::Context& context, Value value) {
  while (true) {
    std::optional<Node> node;
    ((node = node ? node : context.writer<O>(value)), ...);
    if (!node) return value;
    value = node->inputs[0];
  }
}

// Keras ends its models in a softmax, and our loss needs the logits.
Value without_softmax(const importer::Context& context, Value output) {
  const TensorType type = context.graph().type(output);
  const std::optional<Node> softmax =
      context.writer<Softmax>(before<View, Cast, Quantize, Dequantize>(context, output));
  if (!softmax || context.graph().type(softmax->inputs[0]).channels() != type.channels()) return output;
  return importer::viewed(context, before<View, Cast>(context, softmax->inputs[0]), type.shape);
}

// The dense layer that gives the logits, and the parameters that it reads.
struct LastLayer {
  Value input;
  std::map<Value, const char*> names;
};

std::optional<LastLayer> find_last_layer(const importer::Context& context, Value logits) {
  const std::optional<Node> bias = context.writer<BiasAdd>(before<View, Cast>(context, logits));
  const std::optional<Node> product =
      context.writer<Convolution>(before<View, Cast>(context, bias ? bias->inputs[0] : logits));
  if (!product || context.graph().type(product->outputs[0]).shape != context.graph().type(logits).shape)
    return std::nullopt;
  LastLayer layer{product->inputs[0], {{product->inputs[1], "kernel"}}};
  if (bias) layer.names[bias->inputs[1]] = "bias";
  const bool are_parameters =
      std::ranges::all_of(layer.names, [&](const auto& entry) { return context.graph().is_stored(entry.first); });
  return are_parameters ? std::optional(layer) : std::nullopt;
}

// Drops the nodes that patterns have replaced. A parameter that nothing reads is no longer trained or saved.
void remove_what_is_unused(Draft& draft, Value logits) {
  std::vector<Node>& nodes = draft.network.graph.nodes();
  std::set<Value> needed{logits};
  for (const Node& node : nodes | std::views::reverse) {
    if (needed.contains(node.outputs[0]))
      needed.insert(node.inputs.begin(), node.inputs.end()), needed.insert(node.outputs.begin(), node.outputs.end());
  }
  std::erase_if(nodes, [&](const Node& node) { return !needed.contains(node.outputs[0]); });
  std::erase_if(draft.statistics_updates,
                [&](const Node& update) { return !needed.contains(update[UpdateMovingStatistics::kMean]); });
  for (const Node& update : draft.statistics_updates) needed.insert(update.inputs.begin(), update.inputs.end());
  for (Parameter& parameter : draft.network.parameters) {
    if (!needed.contains(parameter.value)) parameter.role = Parameter::Role::kFixed, parameter.values = nullptr;
  }
}

// Builds the whole network, and notes in `facts` what that shows. With no classes in the options, it keeps the file's.
Value build(const OnnxFile& file, const Scope& net, Value images, ModelFile& facts) {
  Draft& draft = net.draft();
  if (draft.options.batch % facts.batch_multiple != 0) {
    throw UserError(
        "it was exported for exactly {0} pictures, so --batch_size must be a multiple of {0}. To allow any batch size, "
        "export it for one picture or with a dynamic batch",
        facts.batch_multiple);
  }
  const importer::Context context{.net = net, .layer = kLastLayer};
  Value logits = without_softmax(context, importer::translate(file, net, images, facts.batch_multiple));
  const std::optional<LastLayer> last = find_last_layer(context, logits);
  facts.classes = net.channels(logits);
  facts.has_last_layer = last.has_value();
  for (Parameter& parameter : draft.network.parameters) {
    if (!facts.has_weights && parameter.role != Parameter::Role::kFixed) parameter.values = nullptr;
  }

  if (draft.options.classes != 0 && draft.options.classes != facts.classes) {
    logits = last_layer(net, importer::converted(context, last ? last->input : logits, draft.options.dtype));
  } else if (last) {
    for (Parameter& parameter : draft.network.parameters) {
      if (!last->names.contains(parameter.value)) continue;
      parameter.name = fmt::format("{}/{}", kLastLayer, last->names.at(parameter.value));
      net.graph().redirect(parameter.value, parameter.name);
    }
  }
  logits = storable(net.graph(), importer::converted(context, logits, draft.options.dtype));
  remove_what_is_unused(draft, logits);
  return logits;
}

// Exporters fold batch norm into the convolutions, which then have a bias. A file does not say that they did.
bool seems_folded(const Graph& graph) {
  const auto count = [&]<class O>(const O&) {
    return std::ranges::count_if(graph.nodes(), [](const Node& node) { return std::holds_alternative<O>(node.op); });
  };
  constexpr int kFewest = 3;
  const auto is_spatial = [](const Node& node) {
    const auto* op = std::get_if<Convolution>(&node.op);
    return op != nullptr && op->shape.window.taps() > 1;
  };
  const int64_t convolutions = std::ranges::count_if(graph.nodes(), is_spatial);
  return convolutions >= kFewest && count(LayerNorm{}) == 0 && count(BatchNormInference{}) < convolutions;
}

template <class Work>
auto naming_the_file(const std::string& name, Work work) try {
  return work();
} catch (const FileError&) {
  throw;
} catch (const importer::Unsupported& fault) {
  throw UserError("{} cannot run: it {}.", name, fault.what());
} catch (const UserError& fault) {
  throw UserError("{} cannot run: {}.", name, fault.what());
}

std::shared_ptr<Model> model_of(const std::shared_ptr<const OnnxFile>& file, const std::string& name, bool has_weights,
                                std::optional<int64_t> image_size) {
  constexpr int64_t kUsualSide = 224, kUsualBatch = 32;
  const importer::PictureInput input(*file);
  const int64_t side = input.side.value_or(image_size.value_or(kUsualSide));
  ModelFile facts{.name = std::filesystem::path(name).filename(),
                  .resident_bytes = file->resident_bytes(),
                  .has_weights = has_weights,
                  .has_image_size = input.side.has_value()};
  const auto try_with = [&](int64_t pictures) {
    facts.batch_multiple = pictures;
    Draft draft{{.batch = pictures, .image_size = side, .classes = 0, .phase = Phase::kInference}};
    Graph& graph = draft.network.graph;
    build(*file, Scope(draft), graph.load(kImages, {DType::kF32, {pictures, side, side, 3}}), facts);
    facts.has_folded_norms = seems_folded(graph);
    facts.is_quantized =
        std::ranges::any_of(graph.nodes(), [](const Node& node) { return std::holds_alternative<Quantize>(node.op); });
  };
  // Many files that name a batch size have no length in them that depends on it.
  try {
    try_with(1);
  } catch (const UserError&) {
    if (input.batch.value_or(1) == 1) throw;
    try_with(input.batch.value_or(1));
  }

  const auto features = [file, name, facts](const Scope& net, Value images) {
    ModelFile own = facts;
    return naming_the_file(name, [&] { return build(*file, net, images, own); });
  };
  facts.graph = file->without_weights();
  for (const auto& entry : file->model().metadata_props()) facts.metadata[entry.key()] = entry.value();
  if (file->graph().output_size() > 1)
    print_notice(fmt::format("{} has {} outputs. Only the first is used.", name, file->graph().output_size()));
  return std::make_shared<Model>(Model{.name = printable(facts.name),
                                       .data_name = "imagenet",
                                       .image_size = side,
                                       .default_batch = round_up(kUsualBatch, facts.batch_multiple),
                                       .schedule = DefaultSchedule::kConstant,
                                       .features = features,
                                       .file = std::move(facts)});
}

}  // namespace

bool names_onnx_file(std::string_view model) { return absl::EndsWithIgnoreCase(model, ".onnx"); }

std::shared_ptr<Model> import_model(const std::filesystem::path& path, std::optional<int64_t> image_size) {
  return naming_the_file(path, [&] { return model_of(std::make_shared<OnnxFile>(path), path, true, image_size); });
}

std::shared_ptr<Model> import_model(const std::string& name, std::string_view bytes, bool has_weights,
                                    std::optional<int64_t> image_size) {
  return naming_the_file(
      name, [&] { return model_of(std::make_shared<OnnxFile>(bytes, has_weights), name, has_weights, image_size); });
}

}  // namespace cnnbench
