#pragma once

// A Call is one node of a file with its inputs at hand. libonnx checks it against its operator set, and works out the
// shapes of its results.

#include "importer/arithmetic.h"
#include "importer/onnx_file.h"

namespace cnnbench::importer {

// A tensor of the file. libonnx needs its exact element type.
struct Named {
  Tensor tensor;
  int onnx_type;
  const onnx::NodeProto* writer = nullptr;
};
using Names = std::map<std::string, Named, std::less<>>;

class Call {
 public:
  // Throws Unsupported if libonnx finds a fault. All inputs must be in `names`.
  Call(const OnnxFile& file, const onnx::NodeProto& node, const Names& names, Context& context);

  Context& context() const { return *context_; }
  const OnnxFile& file() const { return *file_; }
  const onnx::NodeProto& node() const { return *node_; }

  bool has(int input) const { return input < node_->input_size() && !node_->input(input).empty(); }
  const Tensor& operator[](int input) const;
  std::vector<Tensor> inputs() const;
  // Returns the node that wrote an input, if it has this operator.
  std::optional<Call> writer_of(int input, std::string_view op_type) const;

  // Returns null if the node lacks it.
  const onnx::AttributeProto* attribute(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t usual) const;
  double number(std::string_view name, double usual) const;
  std::string text(std::string_view name, std::string_view usual) const;
  // Later operator sets turned many attributes into inputs, so these look in both places.
  Shape integers(std::string_view name, const Shape& usual, int input = INT32_MAX) const;
  double scalar(std::string_view name, double usual, int input) const;
  // Counts a negative axis from the end, and throws if the first input lacks it.
  int64_t axis(int64_t number) const;

  std::optional<Shape> find_result_shape(int output) const;
  Shape result_shape(int output = 0) const;
  int result_type(int output) const;

 private:
  const OnnxFile* file_;
  const onnx::NodeProto* node_;
  const Names* names_;
  Context* context_;
  std::vector<onnx::TypeProto> results_;
};

// Turns a call into its results. Most operators have only one.
struct Operator {
  template <class Lower>
  Operator(Lower lower) {
    if constexpr (std::is_same_v<std::invoke_result_t<Lower, const Call&>, Tensor>) {
      results = [lower](const Call& call) { return std::vector{lower(call)}; };
    } else {
      results = lower;
    }
  }

  std::function<std::vector<Tensor>(const Call&)> results;
};
using Operators = std::map<std::string, Operator, std::less<>>;

// Each family of operators has its own file.
Operators shape_operators();
Operators math_operators();
Operators norm_operators();
Operators window_operators();
Operators product_operators();
Operators quantization_operators();

// Convolves x, which has the shape's input layout. `axes` gives the order of a filter's axes in ours. It runs in int8
// if the file has quantized both.
Value convolve(const Call& call, Value x, const ConvolutionShape& shape, const Tensor& filter, const Shape& axes);

}  // namespace cnnbench::importer
