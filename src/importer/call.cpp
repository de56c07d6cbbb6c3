#include "importer/call.h"

#include <algorithm>

#include <onnx/checker.h>

#include "base/lists.h"

namespace cnnbench::importer {
namespace {

using onnx::TensorProto;

// Shows a node to the shape rule of its operator.
class ShapeQuestion : public onnx::InferenceContext {
 public:
  ShapeQuestion(const Call& call, const Names& names, std::vector<onnx::TypeProto>& results)
      : call_(&call), results_(&results) {
    for (const std::string& name : call.node().input()) {
      inputs_.push_back(name.empty() ? nullptr : &names.at(name));
      onnx::TypeProto& type = types_.emplace_back();
      if (name.empty()) continue;
      type.mutable_tensor_type()->set_elem_type(inputs_.back()->onnx_type);
      onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
      for (const int64_t length : inputs_.back()->tensor.shape) shape.add_dim()->set_dim_value(length);
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override { return call_->attribute(name); }
  size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(size_t index) const override {
    return inputs_.at(index) ? &types_[index] : nullptr;
  }
  size_t getNumOutputs() const override { return results_->size(); }
  onnx::TypeProto* getOutputType(size_t index) override { return &results_->at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override { return nullptr; }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*index*/) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t /*index*/) const override { return nullptr; }

  const TensorProto* getInputData(size_t index) const override {
    const Named* input = inputs_.at(index);
    if (!input || !input->tensor.constant || input->tensor.constant->is_weights) return nullptr;
    TensorProto& data = data_[index] = {};
    data.set_data_type(input->onnx_type);
    data.mutable_dims()->Assign(input->tensor.shape.begin(), input->tensor.shape.end());
    const Numbers numbers = numbers_in(input->tensor);
    const Shape integers = integers_in(input->tensor);
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (input->onnx_type == TensorProto::FLOAT) data.add_float_data(numbers[i]);
      if (input->onnx_type == TensorProto::DOUBLE) data.add_double_data(numbers[i]);
      if (input->onnx_type == TensorProto::INT64) data.add_int64_data(integers[i]);
      if (input->onnx_type == TensorProto::INT32)
        data.add_int32_data(std::clamp<int64_t>(integers[i], INT32_MIN, INT32_MAX));
    }
    return &data;
  }

 private:
  const Call* call_;
  std::vector<onnx::TypeProto>* results_;
  std::vector<const Named*> inputs_;
  std::vector<onnx::TypeProto> types_;
  mutable std::map<size_t, TensorProto> data_;
};

// The shape rules divide by some of these, and multiply others.
void require_sane_attributes(const Call& call) {
  constexpr int64_t kMost = 1 << 12;
  for (const char* name : {"strides", "dilations", "kernel_shape"}) {
    for (const int64_t number : call.integers(name, {})) {
      if (number < 1 || number > kMost) throw Unsupported("has {} in its {}", number, name);
    }
  }
  for (const int64_t number : call.integers("pads", {})) {
    if (number < -kMost || number > kMost) throw Unsupported("has {} in its pads", number);
  }
  for (const char* name : {"group", "num_groups", "num_outputs", "size"}) {
    const int64_t number = call.integer(name, 1);
    if (number < 1 || number > kLongestAxis) throw Unsupported("has {} as its {}", number, name);
  }
}

}  // namespace

Call::Call(const OnnxFile& file, const onnx::NodeProto& node, const Names& names, Context& context)
    : file_(&file), node_(&node), names_(&names), context_(&context), results_(node.output_size()) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Instance()->GetSchema(node.op_type(), file.operator_set());
  if (schema == nullptr) throw Unsupported("is not in operator set {}", file.operator_set());
  require_sane_attributes(*this);
  try {
    schema->Verify(node);
    ShapeQuestion question(*this, names, results_);
    schema->GetTypeAndShapeInferenceFunction()(question);
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    throw Unsupported("fails ONNX's check ({:.200})", cause.substr(0, cause.find('\n')));
  }
}

const Tensor& Call::operator[](int input) const {
  if (!has(input)) throw Unsupported("lacks its input {}", input + 1);
  return names_->at(node_->input(input)).tensor;
}

std::vector<Tensor> Call::inputs() const {
  return vector_of(counting(node_->input_size()), [&](int input) { return (*this)[input]; });
}

std::optional<Call> Call::writer_of(int input, std::string_view op_type) const {
  const onnx::NodeProto* writer = names_->at(node_->input(input)).writer;
  if (writer == nullptr || writer->op_type() != op_type) return std::nullopt;
  return Call(*file_, *writer, *names_, *context_);
}

const onnx::AttributeProto* Call::attribute(std::string_view name) const {
  const auto found = std::ranges::find(node_->attribute(), name, &onnx::AttributeProto::name);
  return found == node_->attribute().end() ? nullptr : &*found;
}

int64_t Call::integer(std::string_view name, int64_t usual) const {
  return attribute(name) ? attribute(name)->i() : usual;
}

double Call::number(std::string_view name, double usual) const {
  return attribute(name) ? attribute(name)->f() : usual;
}

std::string Call::text(std::string_view name, std::string_view usual) const {
  return attribute(name) ? attribute(name)->s() : std::string(usual);
}

Shape Call::integers(std::string_view name, const Shape& usual, int input) const {
  if (const onnx::AttributeProto* found = attribute(name)) return {found->ints().begin(), found->ints().end()};
  return has(input) ? integers_in((*this)[input]) : usual;
}

double Call::scalar(std::string_view name, double usual, int input) const {
  if (!has(input)) return number(name, usual);
  if (const std::optional<double> given = (*this)[input].scalar()) return *given;
  throw Unsupported("needs one constant number as its {}", name);
}

int64_t Call::axis(int64_t number) const {
  const int64_t rank = (*this)[0].rank();
  if (number < -rank || number >= rank) throw Unsupported("has the axis {} for a tensor of {} axes", number, rank);
  return number < 0 ? number + rank : number;
}

std::optional<Shape> Call::find_result_shape(int output) const {
  const auto& type = results_.at(output).tensor_type();
  if (!type.has_shape() || !std::ranges::all_of(type.shape().dim(), &onnx::TensorShapeProto::Dimension::has_dim_value))
    return std::nullopt;
  Shape shape = vector_of(type.shape().dim(), &onnx::TensorShapeProto::Dimension::dim_value);
  require_sane(shape);
  return shape;
}

Shape Call::result_shape(int output) const {
  if (std::optional<Shape> shape = find_result_shape(output)) return *shape;
  throw Unsupported("has a result whose shape is not known before the run");
}

int Call::result_type(int output) const {
  const int type = results_.at(output).tensor_type().elem_type();
  return type == TensorProto::UNDEFINED && has(0) ? names_->at(node_->input(0)).onnx_type : type;
}

}  // namespace cnnbench::importer
