#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "importer/call.h"

// QuantizeLinear and DequantizeLinear, and the int8 convolutions between them. A signed byte of the file is stored with
// 128 added, so all our activations are unsigned.
namespace cnnbench::importer {
namespace {

// The scales and zero points of a node. With one of each, the axis does not matter.
struct FileLevels {
  explicit FileLevels(const Call& call)
      : scales(values_of(call[1])), zeros(call.has(2) ? values_of(call[2]) : Numbers(scales.size())) {
    if (call.integer("block_size", 0) != 0)
      throw Unsupported("uses blocked quantization, which cnnbench does not support");
    if (scales.size() > 1) axis = call.axis(call.integer("axis", 1));
    if (scales.empty() || zeros.size() != scales.size() || (axis && std::ssize(scales) != call[0].shape[*axis]))
      throw Unsupported("has scales that do not fit its input");
    if (!std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale) && scale >= 0; }))
      throw Unsupported("has a scale that is negative or not finite");
  }

  static Numbers values_of(const Tensor& x) {
    if (!x.constant) throw Unsupported("has scales that depend on the picture");
    x.context->charge(x.size());
    return *x.constant->read();
  }

  // Applies function(number, scale, zero point) to a constant.
  Tensor map(const Tensor& x, Kind kind, const std::function<float(float, float, float)>& function) const {
    const size_t inner = axis ? product_of(std::span(x.shape).subspan(*axis + 1)) : x.size();
    return derived(x, x.shape, kind, [*this, inner, function](Numbers numbers) {
      for (size_t first = 0, own = 0; first < numbers.size(); first += inner, own = (own + 1) % scales.size()) {
        for (float& number : std::span(numbers).subspan(first, inner))
          number = function(number, scales[own], zeros[own]);
      }
      return numbers;
    });
  }

  // Equal levels are the same values, which shows where a tensor is quantized again without change.
  Values on_device(Context& context, Kind kind) const {
    Numbers bytes = vector_of(zeros, [&](float zero) { return kind == Kind::kSignedByte ? zero + 128 : zero; });
    if (!std::ranges::all_of(bytes, [](float zero) { return zero >= 0 && zero <= 255; }) ||
        !std::isnormal(std::ranges::min(scales)))
      throw Unsupported("has a scale of 0, or a zero point that does not fit in a byte");
    Values& values = context.levels[{scales, bytes}];
    if (values.empty()) {
      const Shape shape{std::ssize(scales)};
      values = {context.claim("scale").constant("scale", {DType::kF32, shape}, [own = scales] { return own; }),
                context.claim("zero_point").constant("zero_point", {DType::kU8, shape}, [bytes] { return bytes; })};
    }
    return values;
  }

  // Runs a Quantize or a Dequantize.
  Tensor apply(const Tensor& x, Kind bytes_kind, const std::function<Value(const Values&)>& op) const {
    const Shape axes = axis ? with_last(x.axes_in_memory(), *axis) : x.axes_in_memory();
    Values inputs = on_device(*x.context, bytes_kind);
    inputs.insert(inputs.begin(), axis ? with_channels(x, arranged(x, axes), x.shape[*axis]) : arranged(x, axes));
    return computed(x, op(inputs), x.shape, axes);
  }

  Numbers scales;
  Numbers zeros;
  std::optional<int64_t> axis;
};

bool is_byte(Kind kind) { return kind == Kind::kSignedByte || kind == Kind::kUnsignedByte; }

Tensor quantize_linear(const Call& call) {
  const Context& context = call.context();
  const FileLevels levels(call);
  const Kind kind = kind_of(call.result_type(0));
  if (!is_byte(kind) || call[0].kind != Kind::kFloat) throw Unsupported("does not turn floats into bytes");
  if (call[0].constant) {
    return levels.map(call[0], kind,
                      [least = kind == Kind::kSignedByte ? -128.0F : 0](float number, float scale, float zero) {
                        return std::fmin(std::fmax(std::nearbyint(number / scale) + zero, least), least + 255);
                      });
  }
  Tensor y = levels.apply(call[0], kind, [&](Values inputs) {
    const std::optional<Node> source = context.writer<Dequantize>(unviewed(context, inputs[0]));
    const TensorType type = context.graph().type(inputs[0]);
    if (source && std::ranges::equal(inputs | std::views::drop(1), source->inputs | std::views::drop(1)))
      return viewed(context, source->inputs[0], type.shape);
    inputs[0] = converted(context, inputs[0], DType::kF32);
    return context.apply(Quantize{}, inputs);
  });
  y.kind = kind;
  return y;
}

Tensor dequantize_linear(const Call& call) {
  const Tensor& x = call[0];
  const FileLevels levels(call);
  if (!x.constant) {
    if (!is_byte(x.kind)) throw Unsupported("has an input that QuantizeLinear did not write");
    return levels.apply(x, x.kind, [&](const Values& inputs) { return call.context().apply(Dequantize{}, inputs); });
  }
  Tensor y = levels.map(x, Kind::kFloat, [](float level, float scale, float zero) { return (level - zero) * scale; });
  if (!y.constant || !is_byte(x.kind)) return y;
  const Tensor centred = levels.map(x, Kind::kInteger, [](float level, float, float zero) { return level - zero; });
  y.constant->quantized = std::make_shared<const QuantizedWeights>(centred, levels.scales, levels.axis.value_or(-1));
  return y;
}

Int8Fit fit_of(const Numbers& filter, int64_t outputs) {
  if (!std::ranges::all_of(filter, [](float level) { return level >= INT8_MIN && level <= INT8_MAX; }))
    return Int8Fit::kTooLarge;
  return std::ranges::max(narrow_loads(filter, outputs)) <= kMostNarrowLoad ? Int8Fit::kNarrow : Int8Fit::kFits;
}

std::optional<Value> convolve_in_int8(const Call& call, Value x, const ConvolutionShape& shape,
                                      const QuantizedWeights& weights, const Shape& axes) {
  Context& context = call.context();
  const std::optional<Node> source = context.writer<Dequantize>(unviewed(context, x));
  if (!source || shape.fan_in() > QuantizedConvolution::kMostFanIn ||
      (weights.axis >= 0 && weights.axis != axes.back()))
    return std::nullopt;
  const bool has_own_channels = context.graph().type(source->inputs[0]).channels() == shape.inputs;
  if (context.graph().type(source->inputs[1]).elements() > 1 && !(is_plain_depthwise(shape) && has_own_channels))
    return std::nullopt;
  const std::optional<Constant> filter = transpose(weights.levels, axes).constant;
  if (!filter) return std::nullopt;
  const Int8Fit fit = call.file().remembered(call.node(), [&] { return fit_of(*filter->read(), shape.outputs); });
  if (fit == Int8Fit::kTooLarge) return std::nullopt;

  const Scope layer = context.claim("kernel");
  Numbers scales = weights.scales;
  scales.resize(shape.outputs, weights.scales[0]);
  Values inputs = source->inputs;
  inputs[0] = viewed(context, inputs[0], shape.input_shape());
  inputs.push_back(
      layer.constant("kernel", {DType::kI8, shape.filter_shape()}, [read = filter->read] { return *read(); }));
  inputs.push_back(layer.constant("kernel_scale", {DType::kF32, {shape.outputs}}, [scales] { return scales; }));
  return context.apply(QuantizedConvolution{shape, fit == Int8Fit::kNarrow}, inputs);
}

}  // namespace

Value convolve(const Call& call, Value x, const ConvolutionShape& shape, const Tensor& filter, const Shape& axes) {
  Context& context = call.context();
  context.has_convolved = true;
  if (filter.constant && filter.constant->quantized) {
    if (const auto y = convolve_in_int8(call, x, shape, *filter.constant->quantized, axes)) return *y;
  }
  const Value input = converted(context, x, context.activation_type());
  const Value kernel = converted(context, arranged(filter, axes, shape.filter_shape(), "kernel"), DType::kF32);
  return context.apply(Convolution{shape}, {input, kernel});
}

Operators quantization_operators() {
  return {{"QuantizeLinear", quantize_linear}, {"DequantizeLinear", dequantize_linear}};
}

}  // namespace cnnbench::importer
