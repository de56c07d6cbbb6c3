#include "quantizer/int8_network.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "exporter/constants.h"
#include "graph/passes.h"

namespace cnnbench {

// How a value is turned into bytes.
struct Rounding {
  Value calibrated_on;
  bool is_per_channel;
};

namespace {

// The small dense layers of squeeze-and-excite take little time, and cost much accuracy.
bool is_worth_int8(const Graph& graph, const Node& node) {
  constexpr int64_t kLeastDenseWeights = 1 << 18;
  const auto* op = std::get_if<Convolution>(&node.op);
  if (op == nullptr || graph.is_constant(node[op->kY]) || op->shape.fan_in() > QuantizedConvolution::kMostFanIn)
    return false;
  const bool has_one_pixel = op->shape.window.rows.output * op->shape.window.columns.output == 1;
  return !has_one_pixel || op->shape.fan_in() * op->shape.outputs >= kLeastDenseWeights;
}

// The inputs of the int8 layers are rounded. So are the tensors between them that only a sum or a pooling reads, as
// other runtimes keep a layer in int8 only if its result is bytes too.
std::map<Value, Rounding> find_roundings(const Graph& graph, const std::set<Value>& layers) {
  std::map<Value, Rounding> roundings;
  std::map<Value, int> readers;
  std::set<Value> results = layers;  // These come from int8 layers, by sums and max pooling.
  for (const Node& node : graph.nodes()) {
    for (const Value input : node.inputs) ++readers[input];
    const bool passes_on = std::holds_alternative<Add>(node.op) || std::holds_alternative<MaxPool>(node.op);
    if (passes_on && std::ranges::all_of(node.inputs, [&](Value input) { return results.contains(input); }))
      results.insert(node.outputs[0]);
  }
  for (const Node& node : graph.nodes() | std::views::reverse) {
    const Value x = node.inputs[0], y = node.outputs[0];
    const bool gives_plain_bytes = roundings.contains(y) && !roundings.at(y).is_per_channel && results.contains(y);
    if (layers.contains(y)) {
      const bool is_depthwise = is_plain_depthwise(std::get<Convolution>(node.op).shape);
      roundings.try_emplace(x, Rounding{x, true}).first->second.is_per_channel &= is_depthwise;
    } else if (std::holds_alternative<Add>(node.op) && gives_plain_bytes) {
      for (const Value input : node.inputs) roundings[input] = {input, false};
    } else if (std::holds_alternative<MaxPool>(node.op) && gives_plain_bytes && readers[x] == 1) {
      roundings[x] = roundings.at(y);
    } else if (std::holds_alternative<AveragePool>(node.op) && results.contains(x) && !layers.contains(x)) {
      roundings[x] = {x, false};
    }
  }
  return roundings;
}

// Each output gets the finest scale that keeps its weights within a byte, and narrow. The latter costs less than a bit.
// It makes the layer faster without VNNI, and keeps other runtimes from saturating there.
std::vector<float> weight_scales(const std::vector<float>& filter, const ConvolutionShape& shape) {
  constexpr float kRoundingSlack = 2, kLeastScale = 1e-12F;  // Each of four weights may grow by a half.
  std::vector<float> scales(shape.outputs, kLeastScale);
  for (const float* row = filter.data(); row < filter.data() + filter.size(); row += shape.outputs) {
    for (int64_t output = 0; output < shape.outputs; ++output)
      scales[output] = std::max(scales[output], std::abs(row[output]) / INT8_MAX);
  }
  if (is_plain_depthwise(shape)) return scales;
  std::ranges::transform(scales, narrow_loads(filter, shape.outputs), scales.begin(), [&](float scale, float load) {
    return std::max(scale, load / (kMostNarrowLoad - kRoundingSlack));
  });
  return scales;
}

}  // namespace

class Int8Networks::Builder {
 public:
  Builder(const Int8Networks& all, const std::set<Value>& layers)
      : all_(&all), network_(all.floats_), roundings_(find_roundings(network_.graph, layers)) {
    for (const Node& node : std::exchange(network_.graph.nodes(), {})) {
      layer_ = node.layer;
      layers.contains(node.outputs[0]) ? add_in_int8(node) : add_in_floats(node);
    }
    network_.logits = moved(network_.logits);
  }

  Network network() && { return std::move(network_); }

 private:
  Value apply(Op op, Values inputs) { return network_.graph.apply(layer_, std::move(op), std::move(inputs)); }
  Value moved(Value value) const { return moved_.contains(value) ? moved_.at(value) : value; }

  Value constant(std::string_view name, const TensorType& type, std::function<std::vector<float>()> values) {
    const std::string full_name = fmt::format("{}/{}_{}", layer_, name, network_.parameters.size());
    const Value value = network_.graph.load(full_name, type, true);
    network_.parameters.push_back(
        {full_name, type.shape, Parameter::Role::kFixed, {}, value, false, std::move(values)});
    return value;
  }
  Value vector(std::string_view name, DType dtype, const std::vector<float>& values) {
    return constant(name, {dtype, {std::ssize(values)}}, [values] { return values; });
  }

  // Returns the bytes of a value, and their scales and zeros.
  Values bytes_of(Value value) {
    if (!bytes_.contains(value)) {
      const auto [source, is_per_channel] = roundings_.at(value);
      const LevelValues levels = all_->calibration_.at(source).levels(is_per_channel);
      Values operands{moved(value), vector("scale", DType::kF32, levels.scales),
                      vector("zero", DType::kU8, levels.zeros)};
      operands[0] = apply(Quantize{}, operands);
      bytes_[value] = operands;
    }
    return bytes_.at(value);
  }

  // Where all readers take the bytes, the layer before can write only those.
  Value floats_of(Value value) {
    const bool reads_bytes = roundings_.contains(value) && !roundings_.at(value).is_per_channel;
    return reads_bytes ? apply(Dequantize{}, bytes_of(value)) : moved(value);
  }

  void activate(const Node& node, Activation activation) {
    if (activation != Activation::kNone)
      moved_[node.outputs[0]] = apply(Activate{activation}, {moved(node.outputs[0])});
  }

  void add_in_floats(const Node& node) {
    Op op = node.op;
    Activation activation = Activation::kNone;
    std::visit(
        [&]<class O>(O& own) {
          if constexpr (requires { own.activation; } && !std::is_same_v<O, Activate>)
            std::swap(activation, own.activation);
        },
        op);
    const Values outputs =
        network_.graph.add(layer_, op, vector_of(node.inputs, [&](Value input) { return floats_of(input); }));
    for (size_t i = 0; i < outputs.size(); ++i) moved_[node.outputs[i]] = outputs[i];
    activate(node, activation);
  }

  void add_in_int8(const Node& node) {
    const auto& op = std::get<Convolution>(node.op);
    const Weights& weights = all_->weights_.at(node[op.kY]);
    Values inputs = bytes_of(node[op.kX]);
    inputs.push_back(
        constant("kernel", {DType::kI8, op.shape.filter_shape()}, [levels = weights.levels] { return *levels; }));
    inputs.push_back(vector("kernel_scale", DType::kF32, weights.scales));
    inputs.push_back(vector("bias", DType::kF32, weights.bias));
    moved_[node[op.kY]] = apply(QuantizedConvolution{op.shape, weights.is_narrow, true}, inputs);
    activate(node, op.activation);
  }

  const Int8Networks* all_;
  Network network_;
  std::map<Value, Rounding> roundings_;
  std::map<Value, Value> moved_;
  std::map<Value, Values> bytes_;
  std::string layer_;
};

Int8Networks::Int8Networks(Network floats, std::span<const float> pictures, Backend& backend)
    : floats_(std::move(floats)) {
  Graph& graph = floats_.graph;
  fuse(graph, {});
  fold_batch_norms(graph);
  std::set<Value> all, watched;
  for (const Node& node : graph.nodes()) {
    if (is_worth_int8(graph, node)) all.insert(node.outputs[0]);
  }
  if (all.empty()) throw UserError("the model has no convolution or large dense layer that could run in int8.");
  for (const auto& [value, rounding] : find_roundings(graph, all)) watched.insert(value);
  calibration_ = calibrate(floats_, watched, pictures, backend);

  Constants constants(floats_);
  for (const Node& node : graph.nodes()) {
    if (!all.contains(node.outputs[0])) continue;
    const auto& op = std::get<Convolution>(node.op);
    const ConvolutionShape& shape = op.shape;
    const TensorStatistics& x = calibration_.at(node[op.kX]);
    const auto levels = std::make_shared<std::vector<float>>(constants.values_of(node[op.kFilter]));
    std::vector<float>& filter = *levels;
    std::vector<float> scales = weight_scales(filter, shape);
    std::vector<float> bias = op.bias ? constants.values_of(node[op.kBias]) : std::vector<float>(shape.outputs);
    // A file holds the bias in 32 bits, in the unit of the sums.
    const float x_scale = x.levels(false).scales[0];
    for (int64_t i = 0; i < shape.outputs; ++i) scales[i] = std::max(scales[i], std::abs(bias[i]) / x_scale * 0x1p-28F);

    // Rounding the weights shifts the mean of each output, and the bias takes that back.
    const int64_t group_inputs = shape.inputs / shape.groups, group_outputs = shape.outputs / shape.groups;
    float* weight = filter.data();
    for (int64_t term = 0; term < shape.fan_in(); ++term) {
      for (int64_t group = 0, output = 0; group < shape.groups; ++group) {
        const float mean = x.mean_of(group * group_inputs + term % group_inputs);
        for (const int64_t end = output + group_outputs; output < end; ++output, ++weight) {
          const float level = std::nearbyint(*weight / scales[output]);
          bias[output] += (std::exchange(*weight, level) - level * scales[output]) * mean;
        }
      }
    }
    const bool is_narrow = std::ranges::max(narrow_loads(filter, shape.outputs)) <= kMostNarrowLoad;
    weights_[node[op.kY]] = {node.layer, levels, scales, bias, is_narrow};
  }
}

std::set<Value> Int8Networks::layers() const {
  const auto keys = weights_ | std::views::keys;
  return {keys.begin(), keys.end()};
}

Network Int8Networks::with(const std::set<Value>& layers) const { return Builder(*this, layers).network(); }

}  // namespace cnnbench
