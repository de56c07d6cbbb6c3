#include "backend/cuda/kernels/sweep.h"

namespace cnnbench::cuda {
namespace {

// The sum of the inputs, and of a bias if there is one, through an activation.
template <int kCount>
struct AddAndActivate {
  static constexpr int kInputs = kCount, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE float channel(int c) const { return bias == nullptr ? 0 : bias[c]; }
  DEVICE float operator()(float offset, const float* in, float* /*sums*/) const {
    return activate(clamp, in[0] + (kCount == 2 ? in[kCount - 1] : offset));
  }

  Clamp clamp;
  const float* bias = nullptr;
};

// dy[, y] -> dx if there is a y, and its sum if there is a bias.
template <bool kActivation, bool kBias>
struct BackThrough {
  static constexpr int kInputs = 1 + kActivation, kSums = kBias;
  static constexpr bool kWrites = kActivation;

  DEVICE int channel(int /*c*/) const { return 0; }
  DEVICE float operator()(int /*channel*/, const float* in, float* sums) const {
    const float dx = kActivation ? activation_gradient(clamp, in[0], in[kInputs - 1]) : in[0];
    sums[0] += dx;
    return dx;
  }

  Clamp clamp;
};

}  // namespace

void run(const Activate& op, const Call& call) {
  sweep(call.stream, call.region.inputs[0], AddAndActivate<1>{Clamp(op.activation)}, {call.io.inputs[0]},
        call.io.outputs[0]);
}

void run(const Add& op, const Call& call) {
  sweep(call.stream, call.region.inputs[0], AddAndActivate<2>{Clamp(op.activation)},
        {call.io.inputs[0], call.io.inputs[1]}, call.io.outputs[0]);
}

void run(const BiasAdd& /*op*/, const Call& call) {
  sweep(call.stream, call.region.inputs[0], AddAndActivate<1>{Clamp(Activation::kNone), call.io.input<float>(1)},
        {call.io.inputs[0]}, call.io.outputs[0]);
}

void add_bias_and_activate(const TensorType& type, void* y, const float* bias, Activation activation, Stream& stream) {
  sweep(stream, type, AddAndActivate<1>{Clamp(activation), bias}, {y}, y);
}

void run(const ActivateGrad& op, const Call& call) {
  sweep(call.stream, call.region.inputs[0], BackThrough<true, false>{Clamp(op.activation)},
        {call.io.inputs[0], call.io.inputs[1]}, call.io.outputs[0]);
}

int64_t scratch_bytes(const BiasGrad& /*op*/, const Region& region) { return sweep_scratch_bytes(region.inputs[0], 1); }

void run(const BiasGrad& op, const Call& call) {
  const auto& [region, io, stream] = call;
  const TensorType& type = region.inputs[0];
  const Clamp clamp(op.activation);
  const int64_t parts = op.activation == Activation::kNone
                            ? sweep(stream, type, BackThrough<false, true>{clamp}, {io.inputs[0]}, nullptr, io.scratch)
                            : sweep(stream, type, BackThrough<true, true>{clamp}, {io.inputs[0], io.inputs[1]},
                                    io.outputs[1], io.scratch);
  auto* dbias = io.output<float>(0);
  add_up<1>(stream, io.scratch, parts, type.channels(),
            [=] ON_DEVICE(int64_t c, const double* sums) { dbias[c] = sums[0]; });
}

void run(const Cast& op, const Call& call) {
  const auto* scale = call.io.input<float>(1);
  const Elements x = input_elements(call, 0), y = output_elements(call, 0);
  for_each(call.stream, call.region.inputs[0].elements(),
           [=] ON_DEVICE(int64_t i) { y.set(i, op.factor(scale) * x[i]); });
}

void run(const ScalePixels& op, const Call& call) {
  const auto* bytes = call.io.input<uint8_t>(0);
  const Elements y = output_elements(call, 0);
  for_each(call.stream, call.region.inputs[0].rows(), [=] ON_DEVICE(int64_t pixel) {
    UNROLL for (int c = 0; c < 3; ++c) y.set(3 * pixel + c, (bytes[3 * pixel + c] - op.mean[c]) / op.deviation[c]);
  });
}

void run(const Dropout& op, const Call& call) {
  const TensorType& type = call.region.inputs[0];
  const int64_t size = type.elements() / type.shape[0];
  const auto* position = call.io.input<int64_t>(1);
  const Elements x = input_elements(call, 0), y = output_elements(call, 0);
  for_each(call.stream, type.elements(), [=] ON_DEVICE(int64_t i) {
    Random draws = op.draws_for(*position + i / size);
    draws.skip(i % size);
    y.set(i, x[i] * op.next_factor(draws));
  });
}

}  // namespace cnnbench::cuda
