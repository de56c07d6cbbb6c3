#include "exporter/export.h"

#include <algorithm>
#include <cmath>

#include "base/file.h"
#include "base/lists.h"
#include "exporter/attributes.h"
#include "exporter/constants.h"
#include "formats/torch_order.h"
#include "graph/passes.h"

namespace cnnbench {
namespace {

using onnx::TensorProto;

constexpr int kIrVersion = 7;
constexpr int kOperatorSet = 13;
constexpr const char* kOutputName = "logits";

// A tensor in the file is either a picture as N, C, H, W, or has the axes of ours less a height or width of 1.
enum class Form { kPicture, kPlain };

TensorProto::DataType element_type(DType dtype) {
  static const std::map<DType, TensorProto::DataType> kTypes{
      {DType::kF32, TensorProto::FLOAT}, {DType::kF16, TensorProto::FLOAT16}, {DType::kI32, TensorProto::INT32},
      {DType::kI64, TensorProto::INT64}, {DType::kU8, TensorProto::UINT8},    {DType::kI8, TensorProto::INT8}};
  return kTypes.at(dtype);
}

// Writes an unfused inference graph in ONNX's terms. The first axis of each tensor grows with the batch.
class Translator {
 public:
  Translator(const Network& network, onnx::GraphProto& out) : graph_(&network.graph), constants_(network), out_(&out) {
    forms_[network.images] = Form::kPicture;
    for (const Node& node : graph_->nodes()) {
      if (graph_->is_constant(node.outputs[0])) continue;
      node_ = &node;
      forms_[node.outputs[0]] = form();
      dtype_ = graph_->type(node.outputs[0]).dtype;
      std::visit([&](const auto& op) { add(op); }, node.op);
    }
    if (forms_.at(network.logits) == Form::kPicture) step("Flatten", {name_of(network.logits)});
    out.mutable_node()->rbegin()->set_output(0, kOutputName);
  }

 private:
  std::string name_of(Value value) const { return graph_->is_stored(value) ? kImages : fmt::format("t{}", value.id); }
  std::string output() const { return name_of(node_->outputs[0]); }
  Form form(size_t index = 0) const { return forms_.at(node_->inputs[index]); }
  Shape shape_of(size_t index) const { return graph_->type(node_->inputs[index]).shape; }
  Shape result_shape() const { return graph_->type(node_->outputs[0]).shape; }
  int64_t channel_axis() const { return form() == Form::kPicture ? 1 : std::ssize(plain_shape(shape_of(0))) - 1; }

  static Shape plain_shape(Shape shape) {
    if (shape.size() == 4) shape.erase(std::remove(shape.begin() + 1, shape.end() - 1, 1), shape.end() - 1);
    return shape;
  }

  std::string in_form(const std::string& x, Form own, Form wanted, const Shape& shape) {
    if (own == wanted) return x;
    if (wanted == Form::kPicture) return transposed(reshaped(x, shape), {0, 3, 1, 2});
    if (plain_shape(shape).size() == 2) return step("Flatten", {x});
    return plain_shape(shape) == shape ? transposed(x, {0, 2, 3, 1})
                                       : reshaped(transposed(x, {0, 2, 3, 1}), plain_shape(shape));
  }
  std::string input(size_t index, Form wanted) {
    return in_form(name_of(node_->inputs[index]), form(index), wanted, shape_of(index));
  }
  std::string input(size_t index = 0) { return input(index, form()); }
  // These two also give the result that form.
  std::string picture() { return input(0, forms_[node_->outputs[0]] = Form::kPicture); }
  std::string plain(size_t index = 0) { return input(index, forms_[node_->outputs[0]] = Form::kPlain); }

  Attributes emit(const char* type, const std::vector<std::string>& inputs, const std::string& suffix = "") {
    onnx::NodeProto* node = out_->add_node();
    node->set_op_type(type);
    node->set_name(fmt::format("{}/{}_{}", node_->layer, type, out_->node_size()));
    for (const std::string& name : inputs) node->add_input(name);
    node->add_output(output() + suffix);
    return Attributes(node);
  }
  // Adds a node whose result is only a step towards the op's own, and returns the name of that result.
  std::string step(
      const char* type, const std::vector<std::string>& inputs,
      absl::FunctionRef<void(Attributes)> set = [](Attributes) {}) {
    const std::string suffix = fmt::format("_{}", out_->node_size());
    set(emit(type, inputs, suffix));
    return output() + suffix;
  }
  // Makes the last step the op's result.
  void finish() { out_->mutable_node()->rbegin()->set_output(0, output()); }

  std::string transposed(const std::string& x, const Shape& order) {
    return step("Transpose", {x}, [&](Attributes attributes) { attributes.integers("perm", order); });
  }
  std::string reshaped(const std::string& x, Shape shape) {
    shape[0] = -1;
    return step("Reshape", {x, numbers(shape)});
  }
  std::string cast(const std::string& x, DType to) {
    return step("Cast", {x}, [&](Attributes attributes) { attributes.integer("to", element_type(to)); });
  }

  std::string initializer(std::string name, const TensorType& type, std::string bytes) {
    if (name.empty() || !names_.insert(name).second) name += fmt::format("c{}", out_->initializer_size());
    TensorProto& tensor = *out_->add_initializer();
    tensor.set_name(name);
    tensor.mutable_dims()->Add(type.shape.begin(), type.shape.end());
    tensor.set_data_type(element_type(type.dtype));
    tensor.set_raw_data(std::move(bytes));
    return name;
  }
  std::string constant(const std::string& name, const TensorType& type, const std::vector<float>& values) {
    constexpr float kLargestHalf = 65504;
    const auto beyond = std::ranges::find_if(values, [&](float value) { return std::abs(value) > kLargestHalf; });
    if (type.dtype == DType::kF16 && beyond != values.end())
      throw UserError("{} has the weight {}, which fp16 cannot hold. Export it in fp32.", node_->layer, *beyond);
    std::string bytes(type.bytes(), 0);
    store_elements(type.dtype, values, bytes.data());
    return initializer(name, type, std::move(bytes));
  }
  std::string number(float value) { return constant("", {dtype_, {}}, {value}); }
  std::string numbers(const Shape& values) {
    return initializer("", {DType::kI64, {std::ssize(values)}}, std::string(bytes_of(std::span(values))));
  }

  std::vector<float> values_of(size_t index) { return constants_.values_of(node_->inputs[index]); }
  std::string weights_name(size_t index) const { return graph_->name(node_->inputs[index]); }
  std::string weights(size_t index, const std::optional<Shape>& shape = {}) {
    return constant(weights_name(index), {dtype_, shape.value_or(shape_of(index))}, values_of(index));
  }
  // Returns a vector of weights in a shape that broadcasts over the channels. NNCF needs all four axes.
  std::string per_channel(size_t index) {
    const int64_t channels = shape_of(index).back();
    return weights(index, form() == Form::kPicture ? Shape{1, channels, 1, 1} : Shape{channels});
  }

  // A QuantizeLinear or a DequantizeLinear. One scale must have no axes, or runtimes do not fuse the node.
  std::string with_levels(const char* type, const std::string& x, int64_t axis, const std::vector<float>& scales,
                          DType zero_type, const std::vector<float>& zeros) {
    const Shape shape = scales.size() == 1 ? Shape() : Shape{std::ssize(scales)};
    return step(type, {x, constant("", {DType::kF32, shape}, scales), constant("", {zero_type, shape}, zeros)},
                [&](Attributes attributes) { shape.empty() ? attributes : attributes.integer("axis", axis); });
  }
  std::string with_levels(const char* type, Levels levels) {
    return with_levels(type, input(), channel_axis(), values_of(levels.scales.index), DType::kU8,
                       values_of(levels.zeros.index));
  }
  std::string dequantized(const std::string& levels, DType dtype, int64_t axis, const std::vector<float>& scales) {
    return with_levels("DequantizeLinear", levels, axis, scales, dtype, std::vector<float>(scales.size()));
  }

  // filter(shape, values, axis of the outputs) and bias() add the weights, and return their names.
  void convolve(const ConvolutionShape& shape, const std::string& x, size_t filter_input, const auto& filter,
                const std::function<std::string()>& bias, const std::function<std::string()>& float_bias) {
    const std::vector<float> values = values_of(filter_input);
    if (shape.dense || (shape.is_matrix_product() && form() == Form::kPlain)) {
      forms_[node_->outputs[0]] = Form::kPlain;
      std::string rows = in_form(x, form(), Form::kPlain, shape_of(0));
      if (shape.dense && plain_shape(shape_of(0)).size() > 2) rows = step("Flatten", {rows});
      const std::string product = step("MatMul", {rows, filter(Shape{shape.fan_in(), shape.outputs}, values, 1)});
      if (float_bias) step("Add", {product, float_bias()});
      return finish();
    }
    forms_[node_->outputs[0]] = Form::kPicture;
    std::vector inputs{in_form(x, form(), Form::kPicture, shape_of(0)),
                       filter(torch_shape(shape.filter_shape()), to_torch_order(values, shape.filter_shape()), 0)};
    if (bias) inputs.push_back(bias());
    emit("Conv", inputs).window(shape.window).integer("group", shape.groups);
  }

  void add(const Convolution& op) {
    std::function<std::string()> bias;
    if (op.bias) bias = [&] { return weights(op.kBias.index); };
    const auto filter = [&](const Shape& shape, const std::vector<float>& values, int64_t) {
      return constant(weights_name(op.kFilter.index), {dtype_, shape}, values);
    };
    convolve(op.shape, input(), op.kFilter.index, filter, bias, bias);
  }

  // Runtimes want a convolution's bias as integers in the unit of its sums.
  void add(const QuantizedConvolution& op) {
    const std::vector<float> scales = values_of(op.kFilterScales.index), x_scales = values_of(op.kLevels.scales.index);
    const auto filter = [&](const Shape& shape, const std::vector<float>& values, int64_t axis) {
      return dequantized(constant(weights_name(op.kFilter.index), {DType::kI8, shape}, values), DType::kI8, axis,
                         scales);
    };
    const auto float_bias = [&] { return weights(op.kBias.index); };
    const auto whole_bias = [&] {
      if (x_scales.size() > 1) return float_bias();
      const std::vector<float> units = vector_of(scales, [&](float scale) { return scale * x_scales[0]; });
      std::vector<float> levels = values_of(op.kBias.index);
      for (size_t i = 0; i < levels.size(); ++i) levels[i] = std::nearbyint(levels[i] / units[i]);
      return dequantized(constant(weights_name(op.kBias.index), {DType::kI32, {op.shape.outputs}}, levels), DType::kI32,
                         0, units);
    };
    convolve(op.shape, with_levels("DequantizeLinear", op.kLevels), op.kFilter.index, filter, whole_bias, float_bias);
  }

  void add(const Quantize& op) { with_levels("QuantizeLinear", op.kLevels), finish(); }
  void add(const Dequantize& op) { with_levels("DequantizeLinear", op.kLevels), finish(); }

  void add(const Cast& op) { cast(input(), op.to), finish(); }
  void add(const BiasAdd& /*op*/) { emit("Add", {input(), per_channel(1)}); }
  void add(const Add& /*op*/) { emit("Add", {input(0), input(1)}); }

  void add(const ScaleChannels& op) {
    if (graph_->is_constant((*node_)[op.kScale])) return void(emit("Mul", {input(), per_channel(1)}));
    if (form() == Form::kPicture) return void(emit("Mul", {input(0), input(1)}));
    Shape shape(plain_shape(shape_of(0)).size(), 1);
    shape.back() = shape_of(0).back();
    emit("Mul", {input(0), reshaped(input(1), shape)});
  }

  void add(const View& op) { reshaped(plain(), plain_shape(op.shape)), finish(); }

  void add(const Transpose& op) {
    reshaped(transposed(reshaped(plain(), shape_of(0)), op.order), plain_shape(result_shape())), finish();
  }

  void add(const Repeat& op) {
    emit("Expand", {reshaped(plain(), {0, 1, shape_of(0).back()}), numbers({op.times, 1})});
  }

  void add(const Slice& op) {
    emit("Slice", {input(), numbers({op.first}), numbers({op.first + op.count}), numbers({channel_axis()})});
  }

  void add(const Concat& op) {
    std::vector<std::string> parts(node_->inputs.size());
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = input(i);
    const auto along_channels = [&](Attributes attributes) { attributes.integer("axis", channel_axis()); };
    if (op.zeros_before + op.zeros_after == 0) return along_channels(emit("Concat", parts));
    const size_t rank = form() == Form::kPicture ? 4 : channel_axis() + 1;
    Shape pads(2 * rank);
    pads[channel_axis()] = op.zeros_before;
    pads[rank + channel_axis()] = op.zeros_after;
    emit("Pad", {step("Concat", parts, along_channels), numbers(pads)});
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
    const std::string x = plain();
    const auto heads = [&](int64_t part, const Shape& order) {
      const std::string own =
          step("Slice", {x, numbers({part * s.width()}), numbers({(part + 1) * s.width()}), numbers({-1})});
      return transposed(reshaped(own, {0, s.tokens, s.heads, s.head_size}), order);
    };
    const std::string scores = step("MatMul", {heads(s.kQueries, {0, 2, 1, 3}), heads(s.kKeys, {0, 2, 3, 1})});
    const std::string shares = step("Softmax", {step("Mul", {scores, number(s.scale())})});
    reshaped(transposed(step("MatMul", {shares, heads(s.kValues, {0, 2, 1, 3})}), {0, 2, 1, 3}),
             plain_shape(result_shape()));
    finish();
  }

  void add(const BatchNormInference& op) {
    emit("BatchNormalization", {picture(), weights(1), weights(2), weights(3), weights(4)})
        .number("epsilon", op.epsilon);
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

  void add(const Lrn& /*op*/) {
    constexpr int kSize = 2 * Lrn::kRadius + 1;  // ONNX divides alpha by it.
    emit("LRN", {picture()}).integer("size", kSize).number("alpha", Lrn::kAlpha * kSize).number("beta", Lrn::kPower);
  }

  void add(const MaxPool& op) { emit("MaxPool", {picture()}).window(op.window); }
  void add(const AveragePool& op) {
    if (op.window.is_global()) return void(emit("GlobalAveragePool", {picture()}));
    emit("AveragePool", {picture()}).window(op.window);
  }

  void add(const Unary& op) {
    switch (op.function) {
      case Unary::Function::kLinear:
        return void(emit("Add", {step("Mul", {input(), number(op.a)}), number(op.b)}));
      case Unary::Function::kPower:
        return void(emit("Pow", {input(), number(op.a)}));
      case Unary::Function::kClip:
        return void(emit("Clip", {input(), number(op.a), number(op.b)}));
      case Unary::Function::kExp:
        return void(emit("Exp", {input()}));
      case Unary::Function::kLog:
        return void(emit("Log", {input()}));
      case Unary::Function::kTanh:
        return void(emit("Tanh", {input()}));
    }
  }

  // An imported model has no other functions.
  void add(const Binary& op) {
    static const std::map<Binary::Function, const char*> kNames{
        {Binary::Function::kAdd, "Add"}, {Binary::Function::kMultiply, "Mul"}, {Binary::Function::kMax, "Max"}};
    emit(kNames.at(op.function), {input(0), graph_->is_constant((*node_)[op.kB]) ? weights(1) : input(1)});
  }

  // An imported model reduces only rows.
  void add(const Reduce& op) {
    if (op.function == Reduce::Function::kSum) return void(emit("ReduceSum", {input(), numbers({1})}));
    emit("ReduceMax", {input()}).integers("axes", {1});
  }

  void add(const Softmax& /*op*/) { emit("Softmax", {input()}); }

  // In an imported model, the matrices follow each other in memory.
  void add(const BatchedProduct& op) {
    const auto matrices = [&](size_t index, const MatrixStack& m) {
      return m.column_step == 1 ? reshaped(input(index), {0, m.rows, m.columns})
                                : transposed(reshaped(input(index), {0, m.columns, m.rows}), {0, 2, 1});
    };
    reshaped(step("MatMul", {matrices(0, op.a), matrices(1, op.b)}), result_shape()), finish();
  }

  template <class Other>
  void add(const Other& op) {
    throw std::logic_error(fmt::format("{} has no ONNX form", op.label()));
  }

  const Graph* graph_;
  Constants constants_;
  onnx::GraphProto* out_;
  const Node* node_ = nullptr;
  DType dtype_ = DType::kF32;  // The type of the numbers that are written now.
  std::map<Value, Form> forms_;
  std::set<std::string> names_;
};

void declare(onnx::ValueInfoProto& value, const char* name, const Shape& shape_of_one) {
  value.set_name(name);
  onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const int64_t length : shape_of_one) type.mutable_shape()->add_dim()->set_dim_value(length);
}

}  // namespace

std::string export_onnx(Network network, const std::string& name, const std::map<std::string, std::string>& metadata) {
  if (network.graph.type(network.logits).dtype != DType::kF32) {
    fold_batch_norms(network.graph);  // Variances can lie far outside the range of fp16.
    network.logits = network.graph.apply(kLastLayer, Cast{DType::kF32}, {network.logits});
  }
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.add_opset_import()->set_version(kOperatorSet);
  model.set_producer_name("cnnbench");
  model.set_producer_version(CNNBENCH_VERSION);
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& property = *model.add_metadata_props();
    property.set_key(key);
    property.set_value(value);
  }

  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(name);
  const int64_t side = network.graph.type(network.images).shape[1];
  declare(*graph.add_input(), kImages, {3, side, side});
  declare(*graph.add_output(), kOutputName, {network.graph.type(network.logits).channels()});
  const Translator translator(network, graph);
  if (model.ByteSizeLong() > std::numeric_limits<int32_t>::max())
    throw UserError("the model is larger than the 2 GiB that an ONNX file can hold.");
  return model.SerializeAsString();
}

}  // namespace cnnbench
