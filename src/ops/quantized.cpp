#include "ops/rules.h"

namespace cnnbench {
namespace {

void require_levels(const InputTypes& in, Levels levels, int64_t channels) {
  const Shape shape = in[levels.scales].shape;
  require(shape == Shape{1} || shape == Shape{channels}, "needs one scale, or one for each channel");
  require(in[levels.scales].dtype == DType::kF32 && in[levels.zeros] == TensorType{DType::kU8, shape},
          "needs a zero for each scale");
}

}  // namespace

Types Quantize::infer(const InputTypes& in) const {
  require(in[kX].dtype == DType::kF32, "needs fp32");
  require_levels(in, kLevels, in[kX].channels());
  if (in.has(kGate)) ScaleChannels().infer({in[kX], in[kGate]});
  return {{DType::kU8, in[kX].shape}};
}

Types Dequantize::infer(const InputTypes& in) const {
  require(in[kX].dtype == DType::kU8, "needs bytes");
  require_levels(in, kLevels, in[kX].channels());
  return {{DType::kF32, in[kX].shape}};
}

Types QuantizedMaxPool::infer(const InputTypes& in) const {
  require(only_type(in).dtype == DType::kU8, "needs bytes");
  return AveragePool{window}.infer(in);
}

Types QuantizedConvolution::infer(const InputTypes& in) const {
  require_count(in, result_levels().scales.index + 2 * quantizes);
  require(in[kX].dtype == DType::kU8 && in[kFilter].dtype == DType::kI8, "needs bytes");
  require(shape.fan_in() <= kMostFanIn, "has too many terms");
  const Shape y = Convolution{shape}.infer({in[kX], in[kFilter]})[0].shape;
  require_levels(in, kLevels, is_plain_depthwise(shape) ? shape.inputs : 1);
  require_per_channel(in, {kFilterScales, bias ? kBias : kFilterScales}, shape.outputs);
  if (rounds_sum) require_levels(in, sum_levels(), shape.outputs);
  if (residual != kNone) {
    require(in[residual_input()] == TensorType{residual == kBytes ? DType::kU8 : DType::kF32, y},
            "needs a residual of its own shape");
  }
  if (residual == kBytes) require_levels(in, residual_levels(), shape.outputs);
  if (quantizes) require_levels(in, result_levels(), shape.outputs);
  return {{quantizes ? DType::kU8 : DType::kF32, y}};
}

bool is_plain_depthwise(const ConvolutionShape& shape) {
  return shape.groups > 1 && shape.groups == shape.inputs && shape.groups == shape.outputs &&
         shape.window.columns.stride <= 2 && shape.window.taps() <= kMostDepthwiseTaps;
}

std::vector<float> narrow_loads(std::span<const float> filter, int64_t outputs) {
  const int64_t terms = std::ssize(filter) / outputs;
  std::vector<float> loads(outputs);
  for (int64_t first = 0; first < terms; first += first % 8 == 0 ? 2 : 6) {
    for (int64_t output = 0; output < outputs; ++output) {
      float above = 0, below = 0;
      for (const int64_t term : {first, first + 1, first + 4, first + 5}) {
        const float weight = term < terms ? filter[term * outputs + output] : 0;
        above += std::max(weight, 0.0F);
        below += std::max(-weight, 0.0F);
      }
      loads[output] = std::max({loads[output], above, below});
    }
  }
  return loads;
}

}  // namespace cnnbench
