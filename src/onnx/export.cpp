#include "onnx/export.h"

#include <algorithm>
#include <map>

#include "backend/reference/reference.h"
#include "formats/torch_order.h"
#include "graph/passes.h"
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

// The axes of a tensor in the file: N, C, H, W; or N, C; or N, tokens, C.
enum class Axes { kPicture, kMatrix, kTokens };

onnx::ElementType element_type(DType dtype) { return dtype == DType::kF16 ? onnx::FLOAT16 : onnx::FLOAT32; }

// Writes an unfused inference graph in ONNX's terms.
class Translator {
 public:
  Translator(const Network& network, const Checkpoint& checkpoint, onnx::Graph& out)
      : network_(&network), file_(&checkpoint.file()), out_(&out) {}

  void translate(const Node& node) {
    node_ = &node;
    if (network_->graph.is_constant(node.outputs[0])) return fold();
    axes_[node.outputs[0]] = axes();
    dtype_ = network_->graph.type(node.outputs[0]).dtype;
    std::visit([&](const auto& op) { add(op); }, node.op);
  }

 private:
  std::string name_of(Value value) const {
    if (value == network_->logits) return kLogits;
    return network_->graph.is_stored(value) ? kImages : fmt::format("t{}", value.id);
  }
  std::string input(size_t index = 0) const { return name_of(node_->inputs[index]); }

  std::string output() const { return name_of(node_->outputs[0]); }
  Axes axes() const { return axes_.contains(node_->inputs[0]) ? axes_.at(node_->inputs[0]) : Axes::kPicture; }
  int64_t channel_axis() const { return axes() == Axes::kTokens ? 2 : 1; }

  // Adds a node whose result is only a step towards the op's own, and returns the name of that result.
  std::string step(
      const char* type, const std::vector<std::string>& inputs,
      absl::FunctionRef<void(Attributes)> set = [](Attributes) {}) {
    const std::string suffix = fmt::format("_{}", out_->node_size());
    set(emit(type, inputs, suffix));
    return output() + suffix;
  }
  std::string transposed(const std::string& x, const Shape& order) {
    return step("Transpose", {x}, [&](Attributes attributes) { attributes.integers("perm", order); });
  }
  std::string cast(const std::string& x, DType to) {
    return step("Cast", {x}, [&](Attributes attributes) { attributes.integer("to", element_type(to)); });
  }
  std::string with_channels_last() { return axes() == Axes::kPicture ? transposed(input(), {0, 2, 3, 1}) : input(); }
  std::string number(float value) {
    return constant(fmt::format("c{}", out_->initializer_size()), {}, std::vector{value});
  }
  std::string numbers(const Shape& values) {
    return constant(fmt::format("c{}", out_->initializer_size()), {std::ssize(values)}, values);
  }

  Attributes emit(const char* type, const std::vector<std::string>& inputs, const std::string& suffix = "") {
    onnx::Node* node = out_->add_node();
    node->set_op_type(type);
    node->set_name(fmt::format("{}/{}_{}", node_->layer, type, out_->node_size()));
    for (const std::string& name : inputs) node->add_input(name);
    node->add_output(output() + suffix);
    return Attributes(node);
  }

  template <class T>
  std::string constant(const std::string& name, const Shape& shape, const std::vector<T>& values) {
    onnx::Tensor& tensor = *out_->add_initializer();
    tensor.set_name(name);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    if constexpr (std::is_same_v<T, float>) {
      tensor.set_data_type(element_type(dtype_));
      tensor.set_raw_data(rounded(values));
    } else {
      tensor.set_data_type(onnx::INT64);
      tensor.set_raw_data(bytes_of(std::span(values)));
    }
    return name;
  }

  std::string rounded(const std::vector<float>& values) const {
    constexpr float kLargestHalf = 65504;
    if (dtype_ == DType::kF32) return std::string(bytes_of(std::span(values)));
    std::string bytes(values.size() * size_of(dtype_), 0);
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::abs(values[i]) > kLargestHalf)
        throw UserError("{} has the weight {}, which fp16 cannot hold. Export it in fp32.", node_->layer, values[i]);
      store_element(dtype_, bytes.data(), i, values[i]);
    }
    return bytes;
  }

  std::vector<float> values_of(Value value) const {
    if (folded_.contains(value)) return folded_.at(value);
    const Parameter& weights = *std::ranges::find(network_->parameters, value, &Parameter::value);
    if (weights.role == Parameter::Role::kFixed) return std::vector(weights.shape[0], weights.start.mean);
    const auto entry = file_->tensors().find(weights.name);
    if (entry == file_->tensors().end() || entry->second.shape != weights.shape)
      throw DamagedFile(file_->path(), "it lacks " + weights.name);
    return file_->read_floats(weights.name);
  }

  // Computes an op on weights now, so that the file holds its result.
  void fold() {
    std::vector<std::vector<float>> inputs;
    Operands io;
    for (const Value value : node_->inputs) io.inputs.push_back(inputs.emplace_back(values_of(value)).data());
    for (const Value value : node_->outputs) {
      folded_[value].resize(network_->graph.type(value).elements());
      io.outputs.push_back(folded_[value].data());
    }
    reference::kernel_for(signature_of(network_->graph, *node_)).bind(io)(host_->stream(Lane::kMain));
  }

  std::string weights_name(size_t index) const {
    const Value value = node_->inputs[index];
    return network_->graph.is_stored(value) ? network_->graph.name(value) : name_of(value);
  }
  std::string weights(size_t index, const std::optional<Shape>& shape = {}) {
    const Value value = node_->inputs[index];
    return constant(weights_name(index), shape.value_or(network_->graph.type(value).shape), values_of(value));
  }
  // Returns a vector of weights in a shape that broadcasts over the channels.
  std::string per_channel(size_t index) {
    const int64_t channels = network_->graph.type(node_->inputs[index]).channels();
    return weights(index, axes() == Axes::kPicture ? Shape{channels, 1, 1} : Shape{channels});
  }

  void add(const Convolution& op) {
    if (op.shape.dense) {
      emit("MatMul", {axes() == Axes::kMatrix ? input() : step("Flatten", {with_channels_last()}), weights(1)});
      axes_[node_->outputs[0]] = Axes::kMatrix;
    } else if (axes() != Axes::kPicture) {
      emit("MatMul", {input(), weights(1, Shape{op.shape.inputs, op.shape.outputs})});
    } else {
      const Shape shape = op.shape.filter_shape();
      const std::string filter =
          constant(weights_name(1), torch_shape(shape), to_torch_order(values_of(node_->inputs[1]), shape));
      std::vector<std::string> inputs{input(), filter};
      if (op.bias) inputs.push_back(weights(2));
      emit("Conv", inputs).window(op.shape.window).integer("group", op.shape.groups);
    }
  }

  void add(const Cast& op) { emit("Cast", {input()}).integer("to", element_type(op.to)); }
  void add(const BiasAdd& /*op*/) { emit("Add", {input(), per_channel(1)}); }
  void add(const ScaleChannels& /*op*/) { emit("Mul", {input(0), input(1)}); }

  // In a shape, 0 keeps the length of the input's axis.
  void add(const View& op) {
    const int64_t tokens = op.shape[2], channels = op.shape[3];
    emit("Reshape", {with_channels_last(), numbers(tokens == 1 ? Shape{0, channels} : Shape{0, tokens, channels})});
    axes_[node_->outputs[0]] = tokens == 1 ? Axes::kMatrix : Axes::kTokens;
  }

  void add(const Slice& op) {
    emit("Slice", {input(), numbers({op.first}), numbers({op.first + op.count}), numbers({channel_axis()})});
  }

  // This operator set has no LayerNormalization. Runtimes recognise these steps. The squares would overflow in fp16.
  void add(const LayerNorm& op) {
    const auto mean = [&](const std::string& x) {
      return step("ReduceMean", {x}, [&](Attributes attributes) { attributes.integers("axes", {channel_axis()}); });
    };
    const DType own = std::exchange(dtype_, DType::kF32);
    const std::string x = own == dtype_ ? input() : cast(input(), dtype_);
    const std::string centred = step("Sub", {x, mean(x)});
    const std::string deviation =
        step("Sqrt", {step("Add", {mean(step("Pow", {centred, number(2)})), number(op.epsilon)})});
    std::string normal = step("Div", {centred, deviation});
    if (std::exchange(dtype_, own) != own) normal = cast(normal, own);
    emit("Add", {step("Mul", {normal, per_channel(1)}), per_channel(2)});
  }

  void add(const Attention& op) {
    const AttentionShape& s = op.shape;
    const auto heads = [&](int64_t part, const Shape& order) {
      const std::string own =
          step("Slice", {input(), numbers({part * s.width()}), numbers({(part + 1) * s.width()}), numbers({2})});
      return transposed(step("Reshape", {own, numbers({0, s.tokens, s.heads, s.head_size})}), order);
    };
    const std::string scores = step("MatMul", {heads(s.kQueries, {0, 2, 1, 3}), heads(s.kKeys, {0, 2, 3, 1})});
    const std::string shares = step("Softmax", {step("Mul", {scores, number(s.scale())})});
    emit("Reshape", {transposed(step("MatMul", {shares, heads(s.kValues, {0, 2, 1, 3})}), {0, 2, 1, 3}),
                     numbers({0, s.tokens, s.width()})});
  }

  void add(const BatchNormInference& op) {
    emit("BatchNormalization", {input(), weights(1), weights(2), weights(3), weights(4)}).number("epsilon", op.epsilon);
  }

  void add(const Activate& op) {
    const auto make_hard = [](Attributes attributes) { attributes.number("alpha", 1.0F / 6).number("beta", 0.5F); };
    switch (op.activation) {
      case Activation::kNone:
        return void(emit("Identity", {input()}));
      case Activation::kRelu:
        return void(emit("Relu", {input()}));
      case Activation::kRelu6:
        return void(emit("Clip", {input(), number(0), number(6)}));
      case Activation::kSigmoid:
        return void(emit("Sigmoid", {input()}));
      case Activation::kHardSigmoid:
        return make_hard(emit("HardSigmoid", {input()}));
      case Activation::kSilu:
        return void(emit("Mul", {input(), step("Sigmoid", {input()})}));
      case Activation::kHardSwish:
        return void(emit("Mul", {input(), step("HardSigmoid", {input()}, make_hard)}));
      case Activation::kGelu:  // This operator set has no Gelu.
        const std::string twice =
            step("Add", {step("Erf", {step("Div", {input(), number(std::sqrt(2.0F))})}), number(1)});
        return void(emit("Mul", {step("Mul", {input(), twice}), number(0.5F)}));
    }
  }

  void add(const Concat& op) {
    std::vector<std::string> parts(node_->inputs.size());
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = input(i);
    const auto along_channels = [&](Attributes attributes) { attributes.integer("axis", channel_axis()); };
    if (op.zeros_before + op.zeros_after == 0) return along_channels(emit("Concat", parts));
    const size_t rank = axes() == Axes::kPicture ? 4 : channel_axis() + 1;
    Shape pads(2 * rank);
    pads[channel_axis()] = op.zeros_before;
    pads[rank + channel_axis()] = op.zeros_after;
    emit("Pad", {step("Concat", parts, along_channels), numbers(pads)});
  }

  void add(const Lrn& /*op*/) {
    constexpr int kSize = 2 * Lrn::kRadius + 1;  // ONNX divides alpha by it.
    emit("LRN", {input()}).integer("size", kSize).number("alpha", Lrn::kAlpha * kSize).number("beta", Lrn::kPower);
  }

  void add(const Add& /*op*/) { emit("Add", {input(0), input(1)}); }
  void add(const MaxPool& op) { emit("MaxPool", {input()}).window(op.window); }
  void add(const AveragePool& op) {
    if (op.window.is_global()) return void(emit("GlobalAveragePool", {input()}));
    emit("AveragePool", {input()}).window(op.window);
  }

  template <class Other>
  void add(const Other& op) {
    throw std::logic_error(fmt::format("{} has no ONNX form", op.label()));
  }

  const Network* network_;
  const SafetensorsFile* file_;
  onnx::Graph* out_;
  const Node* node_ = nullptr;
  DType dtype_ = DType::kF32;  // The type of the numbers that are written now.
  std::map<Value, Axes> axes_;
  std::map<Value, std::vector<float>> folded_;
  std::unique_ptr<Backend> host_ = make_cpu_backend(KernelSet::kReference);
};

void declare(onnx::ValueInfo& value, const char* name, const Shape& shape_of_one) {
  value.set_name(name);
  onnx::ValueInfo::TensorType& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::FLOAT32);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const int64_t length : shape_of_one) type.mutable_shape()->add_dim()->set_dim_value(length);
}

}  // namespace

std::string export_onnx(const Checkpoint& checkpoint, DType dtype) {
  const int64_t side = checkpoint.image_size;
  Network network = build_network(
      find_model(checkpoint.model, checkpoint.data_name),
      {.batch = 1, .image_size = side, .classes = checkpoint.classes, .dtype = dtype, .phase = Phase::kInference});
  if (dtype != DType::kF32) {
    fold_batch_norms(network.graph);  // Variances can lie far outside the range of fp16.
    network.logits = network.graph.apply(kLastLayer, Cast{DType::kF32}, {network.logits});
  }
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
