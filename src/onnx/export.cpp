#include "onnx/export.h"

#include <algorithm>
#include <set>

#include "formats/torch_order.h"
#include "onnx.pb.h"

namespace cnnbench {
namespace {

constexpr int kIrVersion = 7;
constexpr int kOperatorSet = 13;

// The attributes of the node that was just added.
class Attributes {
 public:
  explicit Attributes(onnx::Node* node) : node_(node) {}

  Attributes& number(const char* name, float value) {
    add(name, onnx::Attribute::FLOAT).set_f(value);
    return *this;
  }
  Attributes& integer(const char* name, int64_t value) {
    add(name, onnx::Attribute::INT).set_i(value);
    return *this;
  }
  Attributes& integers(const char* name, const Shape& values) {
    add(name, onnx::Attribute::INTS).mutable_ints()->Add(values.begin(), values.end());
    return *this;
  }
  Attributes& window(const Window& window) {
    const auto& [batch, rows, columns] = window;
    return integers("kernel_shape", {rows.size, columns.size})
        .integers("strides", {rows.stride, columns.stride})
        .integers("pads", {rows.before, columns.before, std::max<int64_t>(rows.after(), 0),
                           std::max<int64_t>(columns.after(), 0)});
  }

 private:
  onnx::Attribute& add(const char* name, onnx::Attribute::Type type) {
    onnx::Attribute& attribute = *node_->add_attribute();
    attribute.set_name(name);
    attribute.set_type(type);
    return attribute;
  }

  onnx::Node* node_;
};

// Writes an unfused inference graph in ONNX's terms. Pictures are N, C, H, W there, and dense layers give matrices.
class Translator {
 public:
  Translator(const Network& network, const Checkpoint& checkpoint, onnx::Graph& out)
      : network_(&network), file_(&checkpoint.file()), out_(&out) {}

  void translate(const Node& node) {
    node_ = &node;
    if (matrices_.contains(node.inputs[0])) matrices_.insert(node.outputs[0]);
    std::visit([&](const auto& op) { add(op); }, node.op);
  }

 private:
  std::string name_of(Value value) const {
    if (value == network_->logits) return kLogits;
    return network_->graph.is_stored(value) ? kImages : fmt::format("t{}", value.id);
  }
  std::string input(size_t index = 0) const { return name_of(node_->inputs[index]); }

  Attributes emit(const char* type, const std::vector<std::string>& inputs, const std::string& suffix = "") {
    onnx::Node* node = out_->add_node();
    node->set_op_type(type);
    node->set_name(fmt::format("{}/{}_{}", node_->layer, type, out_->node_size()));
    for (const std::string& name : inputs) node->add_input(name);
    node->add_output(name_of(node_->outputs[0]) + suffix);
    return Attributes(node);
  }

  template <class T>
  std::string constant(const std::string& name, const Shape& shape, const std::vector<T>& values) {
    onnx::Tensor& tensor = *out_->add_initializer();
    tensor.set_name(name);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.set_data_type(std::is_same_v<T, float> ? onnx::FLOAT32 : onnx::INT64);
    tensor.set_raw_data(bytes_of(std::span(values)));
    return name;
  }

  const Parameter& parameter(size_t index) const {
    return *std::ranges::find(network_->parameters, node_->inputs[index], &Parameter::value);
  }

  std::vector<float> values_of(const Parameter& weights) const {
    if (weights.role == Parameter::Role::kFixed) return std::vector(weights.shape[0], weights.start.mean);
    const auto entry = file_->tensors().find(weights.name);
    if (entry == file_->tensors().end() || entry->second.shape != weights.shape)
      throw DamagedFile(file_->path(), "it lacks " + weights.name);
    return file_->read_floats(weights.name);
  }

  std::string weights(size_t index, const std::optional<Shape>& shape = {}) {
    return constant(parameter(index).name, shape.value_or(parameter(index).shape), values_of(parameter(index)));
  }

  void add(const Convolution& op) {
    if (op.shape.dense) return add_dense();
    const Parameter& filter = parameter(1);
    const std::string name =
        constant(filter.name, torch_shape(filter.shape), to_torch_order(values_of(filter), filter.shape));
    emit("Conv", {input(), name}).window(op.shape.window).integer("group", op.shape.groups);
  }

  void add_dense() {
    std::string x = input();
    if (!matrices_.contains(node_->inputs[0])) {
      const std::string y = name_of(node_->outputs[0]);
      emit("Transpose", {x}, "_nhwc").integers("perm", {0, 2, 3, 1});
      emit("Flatten", {y + "_nhwc"}, "_flat");
      x = y + "_flat";
    }
    emit("MatMul", {x, weights(1)});
    matrices_.insert(node_->outputs[0]);
  }

  void add(const BiasAdd& /*op*/) {
    const int64_t channels = parameter(1).shape[0];
    emit("Add", {input(), weights(1, matrices_.contains(node_->inputs[0]) ? Shape{channels} : Shape{channels, 1, 1})});
  }

  void add(const BatchNormInference& op) {
    emit("BatchNormalization", {input(), weights(1), weights(2), weights(3), weights(4)}).number("epsilon", op.epsilon);
  }

  void add(const Activate& op) {
    const std::string y = name_of(node_->outputs[0]);
    const auto number = [&](const char* suffix, float value) { return constant(y + suffix, {}, std::vector{value}); };
    switch (op.activation) {
      case Activation::kNone:
        return void(emit("Identity", {input()}));
      case Activation::kRelu:
        return void(emit("Relu", {input()}));
      case Activation::kRelu6:
        return void(emit("Clip", {input(), number("_min", 0), number("_max", 6)}));
      case Activation::kGelu:  // This operator set has no Gelu.
        emit("Div", {input(), number("_root", std::sqrt(2.0F))}, "_scaled");
        emit("Erf", {y + "_scaled"}, "_erf");
        emit("Add", {y + "_erf", number("_one", 1)}, "_sum");
        emit("Mul", {input(), y + "_sum"}, "_twice");
        return void(emit("Mul", {y + "_twice", number("_half", 0.5F)}));
    }
  }

  void add(const Concat& op) {
    std::vector<std::string> parts(node_->inputs.size());
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = input(i);
    const bool padded = op.zeros_before + op.zeros_after > 0;
    const std::string y = name_of(node_->outputs[0]);
    emit("Concat", parts, padded ? "_joined" : "").integer("axis", 1);
    if (padded)
      emit("Pad",
           {y + "_joined", constant(y + "_pads", {8}, Shape{0, op.zeros_before, 0, 0, 0, op.zeros_after, 0, 0})});
  }

  void add(const Lrn& /*op*/) {
    constexpr int kSize = 2 * Lrn::kRadius + 1;  // ONNX divides alpha by it.
    emit("LRN", {input()}).integer("size", kSize).number("alpha", Lrn::kAlpha * kSize).number("beta", Lrn::kPower);
  }

  void add(const Add& /*op*/) { emit("Add", {input(0), input(1)}); }
  void add(const MaxPool& op) { emit("MaxPool", {input()}).window(op.window); }
  void add(const AveragePool& op) { emit("AveragePool", {input()}).window(op.window); }

  template <class Other>
  void add(const Other& op) {
    throw std::logic_error(fmt::format("{} has no ONNX form", op.label()));
  }

  const Network* network_;
  const SafetensorsFile* file_;
  onnx::Graph* out_;
  const Node* node_ = nullptr;
  std::set<Value> matrices_;
};

void declare(onnx::ValueInfo& value, const char* name, const Shape& shape_of_one) {
  value.set_name(name);
  onnx::ValueInfo::TensorType& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::FLOAT32);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const int64_t length : shape_of_one) type.mutable_shape()->add_dim()->set_dim_value(length);
}

}  // namespace

std::string export_onnx(const Checkpoint& checkpoint) {
  const int64_t side = checkpoint.image_size;
  const Network network =
      build_network(find_model(checkpoint.model, checkpoint.data_name),
                    {.batch = 1, .image_size = side, .classes = checkpoint.classes, .phase = Phase::kInference});
  onnx::Model model;
  model.set_ir_version(kIrVersion);
  model.add_opset_import()->set_version(kOperatorSet);
  model.set_producer_name("cnnbench");
  model.set_producer_version(CNNBENCH_VERSION);
  for (const char* key : {"model", "step", "class_names", "preprocessing"}) {
    onnx::Model::Property& property = *model.add_metadata_props();
    property.set_key(key);
    property.set_value(checkpoint.file().metadata().at(key));
  }

  onnx::Graph& graph = *model.mutable_graph();
  graph.set_name(checkpoint.model);
  declare(*graph.add_input(), kImages, {3, side, side});
  declare(*graph.add_output(), kLogits, {checkpoint.classes});
  Translator translator(network, checkpoint, graph);
  for (const Node& node : network.graph.nodes()) translator.translate(node);
  if (model.ByteSizeLong() > std::numeric_limits<int32_t>::max())
    throw UserError("the model is larger than the 2 GiB that an ONNX file can hold.");
  return model.SerializeAsString();
}

}  // namespace cnnbench
