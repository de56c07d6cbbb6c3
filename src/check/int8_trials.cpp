#include "check/int8_trials.h"

#include <cmath>

#include "base/random.h"

namespace cnnbench {
namespace {

class Int8TrialBuilder {
 public:
  Int8TrialBuilder(std::string name, Int8Data data)
      : trial_{std::move(name), {}, {}, tolerance_for(DType::kF32), true}, data_(data) {}

  void add(const TensorType& type, absl::FunctionRef<double(int64_t index)> value_at) {
    const std::string name = fmt::format("input{}", inputs_.size());
    inputs_.push_back(trial_.graph.load(name, type));
    for (int64_t i = 0; i < type.elements(); ++i) trial_.inputs[name].push_back(value_at(i));
  }
  void add_bytes(const Shape& shape) {
    add({DType::kU8, shape}, [&](int64_t) { return data_.is_extreme ? 255 : draw(0, 255); });
  }
  void add_floats(const Shape& shape, int64_t most) {
    add({DType::kF32, shape}, [&](int64_t) { return draw(-8 * most, 8 * most) / 8; });
  }
  // A kernel may add the zero before it rounds. With an even zero, that moves no tie.
  void add_levels(int64_t channels, double scale) {
    const Shape shape{data_.has_levels_for_each_channel ? channels : 1};
    add({DType::kF32, shape}, [&](int64_t channel) { return scale / (1 + channel % 2); });
    add({DType::kU8, shape}, [&](int64_t) { return 2 * draw(data_.is_extreme ? 0 : 40, data_.is_extreme ? 1 : 80); });
  }
  double draw(int64_t least, int64_t most) { return least + static_cast<int64_t>(random_.below(most - least + 1)); }

  Trial finish(const Op& op) && {
    trial_.graph.store(trial_.graph.apply("trial", op, inputs_), "y");
    return std::move(trial_);
  }

 private:
  Trial trial_;
  Int8Data data_;
  Values inputs_;
  Random random_{1};
};

Trial conversion_trial(std::string name, bool quantizes, bool has_gate, Int8Data data) {
  const Shape shape{3, 5, 4, 21};
  Int8TrialBuilder builder(std::move(name), data);
  quantizes ? builder.add_floats(shape, 40) : builder.add_bytes(shape);
  builder.add_levels(shape[3], 0.25);
  if (has_gate) builder.add_floats({3, 1, 1, 21}, 1);
  return std::move(builder).finish(quantizes ? Op(Quantize()) : Op(Dequantize()));
}

}  // namespace

Trial int8_trial(std::string name, const QuantizedConvolution& op, Int8Data data) {
  const ConvolutionShape& shape = op.shape;
  const int64_t most = op.is_narrow ? kMostNarrowLoad / 4 : 128;
  Int8TrialBuilder builder(std::move(name), data);
  builder.add_bytes(shape.input_shape());
  builder.add_levels(is_plain_depthwise(shape) ? shape.inputs : 1, 0.5);
  builder.add({DType::kI8, shape.filter_shape()}, [&](int64_t i) {
    const int64_t highest = std::min<int64_t>(most, INT8_MAX);
    return !data.is_extreme ? builder.draw(-most, highest) : i % shape.outputs % 2 == 0 ? -most : highest;
  });
  // The results then lie mostly within the ranges of the levels.
  const double usual_sum = data.is_extreme ? 255.0 * most * shape.fan_in() : 50.0 * most * std::sqrt(shape.fan_in());
  builder.add({DType::kF32, {shape.outputs}},
              [&](int64_t i) { return std::exp2(std::round(std::log2(8 / usual_sum)) + i % 2); });
  if (op.bias) builder.add_floats({shape.outputs}, 2);
  if (op.rounds_sum) builder.add_levels(shape.outputs, 0.125);
  if (op.residual == op.kFloats) builder.add_floats(shape.output_shape(), 4);
  if (op.residual == op.kBytes) builder.add_bytes(shape.output_shape()), builder.add_levels(shape.outputs, 0.03125);
  if (op.quantizes) builder.add_levels(shape.outputs, 0.0625);
  Trial trial = std::move(builder).finish(op);
  // A curved activation is not exact, so its result may be one level off. The highest level is above 80.
  if (op.quantizes && !is_clamp(op.activation)) trial.tolerance = 1.0 / 80;
  return trial;
}

std::vector<Trial> int8_trials() {
  using enum Activation;
  using Q = QuantizedConvolution;
  const auto shape = [](const Shape& x, int64_t outputs, int64_t size, int64_t stride, int64_t groups = 1) {
    return ConvolutionShape{{{.shape = x}, size, stride, Padding::kSymmetric}, x[3], outputs, groups};
  };
  const ConvolutionShape dense{{{.shape = {3, 2, 2, 10}}, 2, 1, Padding::kValid}, 10, 21, 1, true};
  Int8TrialBuilder pool("int8_max_pool", {});
  pool.add_bytes({2, 8, 7, 83});
  return {
      conversion_trial("quantize", true, false, {}),
      conversion_trial("quantize_each_channel_with_a_gate", true, true, {true}),
      conversion_trial("dequantize", false, false, {}),
      conversion_trial("dequantize_each_channel", false, false, {true}),
      std::move(pool).finish(QuantizedMaxPool{{{.shape = {2, 8, 7, 83}}, 3, 2, Padding::kSame}}),
      int8_trial("int8_stem", {shape({2, 17, 15, 3}, 24, 7, 2), true, true, false, Q::kNone, kRelu, true}),
      int8_trial("int8_pointwise", {shape({2, 5, 7, 24}, 72, 1, 1), true, true, false, Q::kNone, kRelu6, true}, {true}),
      int8_trial("int8_residual", {shape({2, 5, 7, 16}, 40, 1, 1), false, true, true, Q::kBytes, kRelu, true}),
      int8_trial("int8_3x3", {shape({2, 7, 9, 19}, 35, 3, 1), false, false, false, Q::kFloats, kHardSwish, false}),
      int8_trial("int8_groups", {shape({1, 6, 6, 32}, 32, 3, 2, 8), true, true, false, Q::kNone, kNone, true}),
      int8_trial("int8_depthwise", {shape({2, 17, 16, 40}, 40, 5, 1, 40), false, true, false, Q::kNone, kSilu, true},
                 {true}),
      int8_trial("int8_dense", {dense, false, true}),
      int8_trial("int8_largest_sums", {shape({1, 4, 5, 448}, 16, 3, 1)}, {.is_extreme = true}),
      int8_trial("int8_largest_narrow_sums", {shape({1, 4, 5, 64}, 16, 3, 1), true}, {.is_extreme = true})};
}

}  // namespace cnnbench
