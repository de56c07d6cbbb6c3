#include "backend/cuda/kernels/sweep.h"

namespace cnnbench::cuda {
namespace {

// Adds the inputs and an optional bias, and applies an activation.
template <int kCount, class Function = Clamp>
struct AddAndActivate {
  static constexpr int kInputs = kCount, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE float channel(int c) const { return bias == nullptr ? 0 : bias[c]; }
  DEVICE float operator()(float offset, const float* in, float* /*sums*/) const {
    return function(in[0] + (kCount == 2 ? in[kCount - 1] : offset));
  }

  Function function;
  const float* bias = nullptr;
};

// Computes dx from dy and the saved tensor if there is an activation, and sums the gradient if there is a bias.
template <bool kActivation, bool kBias, class Function = Clamp>
struct BackThrough {
  static constexpr int kInputs = 1 + kActivation, kSums = kBias;
  static constexpr bool kWrites = kActivation;

  DEVICE int channel(int /*c*/) const { return 0; }
  DEVICE float operator()(int /*channel*/, const float* in, float* sums) const {
    const float dx = kActivation ? function.gradient(in[0], in[kInputs - 1]) : in[0];
    sums[0] += dx;
    return dx;
  }

  Function function;
};

struct DropExamples {
  static constexpr int kInputs = 1, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE float channel(int /*c*/, int picture) const {
    Random draws = op.draws_for(*position + picture);
    return op.next_factor(draws);
  }
  DEVICE float operator()(float factor, const float* in, float* /*sums*/) const { return in[0] * factor; }

  Dropout op;
  const int64_t* position;
};

}  // namespace

void run(const Activate& op, const Call& call) {
  with_function(op.activation, [&]<class F>(F function) {
    sweep(call.stream, call.signature[op.kX], AddAndActivate<1, F>{function}, {call.io[op.kX]}, call.io[op.kY]);
  });
}

void run(const Add& op, const Call& call) {
  sweep(call.stream, call.signature[op.kA], AddAndActivate<2>{clamp_of(op.activation)},
        {call.io[op.kA], call.io[op.kB]}, call.io[op.kY]);
}

void run(const BiasAdd& op, const Call& call) {
  sweep(call.stream, call.signature[op.kX], AddAndActivate<1>{Clamp(), call.io.get<float>(op.kBias)}, {call.io[op.kX]},
        call.io[op.kY]);
}

void add_bias_and_activate(const TensorType& type, void* y, const float* bias, Activation activation, Stream& stream) {
  with_function(activation,
                [&]<class F>(F function) { sweep(stream, type, AddAndActivate<1, F>{function, bias}, {y}, y); });
}

void run(const ActivateGrad& op, const Call& call) {
  with_function(op.activation, [&]<class F>(F function) {
    sweep(call.stream, call.signature[op.kDy], BackThrough<true, false, F>{function},
          {call.io[op.kDy], call.io[op.kSaved]}, call.io[op.kDx]);
  });
}

int64_t scratch_bytes(const BiasGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kDy], 1);
}

void run(const BiasGrad& op, const Call& call) {
  const Operands& io = call.io;
  Stream& stream = call.stream;
  const TensorType& type = call.signature[op.kDy];
  const auto through_activation = [&]<class F>(F function) {
    return sweep(stream, type, BackThrough<true, true, F>{function}, {io[op.kDy], io[op.kY]}, io[op.kDx], io.scratch);
  };
  const int64_t parts = op.activation == Activation::kNone
                            ? sweep(stream, type, BackThrough<false, true>{}, {io[op.kDy]}, nullptr, io.scratch)
                            : with_function(op.activation, through_activation);
  auto* dbias = io.get<float>(op.kDbias);
  add_up<1>(stream, io.scratch, parts, type.channels(),
            [=] ON_DEVICE(int64_t c, const double* sums) { dbias[c] = sums[0]; });
}

void run(const Cast& op, const Call& call) {
  const auto* scale = call.io.find<float>(op.kScale);
  const Elements x = elements_of(call, op.kX), y = elements_of(call, op.kY);
  for_each(call.stream, call.signature[op.kX].elements(),
           [=] ON_DEVICE(int64_t i) { y.set(i, op.factor(scale) * x[i]); });
}

void run(const ScalePixels& op, const Call& call) {
  const auto* bytes = call.io.get<uint8_t>(op.kX);
  const Elements y = elements_of(call, op.kY);
  for_each(call.stream, call.signature[op.kX].rows(), [=] ON_DEVICE(int64_t pixel) {
    UNROLL for (int c = 0; c < 3; ++c) y.set(3 * pixel + c, (bytes[3 * pixel + c] - op.mean[c]) / op.deviation[c]);
  });
}

void run(const Dropout& op, const Call& call) {
  const TensorType& type = call.signature[op.kX];
  const int64_t size = type.elements() / type.shape[0];
  const auto* position = call.io.get<int64_t>(op.kPosition);
  const Elements x = elements_of(call, op.kX), y = elements_of(call, op.kY);
  if (op.drops_examples) {
    sweep(call.stream, {type, type.shape[0]}, DropExamples{op, position}, {x.data}, y.data);
    return;
  }
  for_each(call.stream, type.elements(), [=] ON_DEVICE(int64_t i) {
    Random draws = op.draws_for(*position + i / size);
    draws.skip(i % size);
    y.set(i, x[i] * op.next_factor(draws));
  });
}

}  // namespace cnnbench::cuda
