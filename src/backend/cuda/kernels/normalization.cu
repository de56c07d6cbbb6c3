#include "backend/cuda/kernels/batch_norm.h"

namespace cnnbench::cuda {
namespace {

// Sums x minus its first row. Plain sums of squares would cancel where the mean is far from zero.
struct SumShifted {
  static constexpr int kInputs = 1, kSums = 2;
  static constexpr bool kWrites = false;

  DEVICE float channel(int c) const { return x[c]; }
  DEVICE float operator()(float first, const float* in, float* sums) const {
    const float shifted = in[0] - first;
    sums[0] += shifted;
    sums[1] += shifted * shifted;
    return 0;
  }

  Elements x;
};

void write_moments(Stream& stream, const TensorType& type, Elements x, float* mean, float* variance, void* scratch) {
  const double share = 1.0 / type.rows();
  const int64_t parts = sweep(stream, type, SumShifted{x}, {x.data}, nullptr, scratch);
  add_up<2>(stream, scratch, parts, type.channels(), [=] ON_DEVICE(int64_t c, const double* sums) {
    mean[c] = x[c] + sums[0] * share;
    variance[c] = variance_from(sums[1] * share, sums[0] * share);
  });
}

// x[, residual] -> y
template <bool kResidual, class Function = Clamp>
struct Normalise {
  static constexpr int kInputs = 1 + kResidual, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE Affine channel(int c) const { return Affine::of(norm, c); }
  DEVICE float operator()(const Affine& affine, const float* in, float* /*sums*/) const {
    return function(kResidual ? affine(in[0]) + in[kInputs - 1] : affine(in[0]));
  }

  Norm norm;
  Function function;
};

template <class O>
void normalise(const O& op, const Call& call) {
  const Operands& io = call.io;
  const TensorType& type = call.signature[op.kX];
  const Norm norm = norm_of(op, io, op.epsilon);
  if (op.residual) {
    sweep(call.stream, type, Normalise<true>{norm, clamp_of(op.activation)}, {io[op.kX], io[op.kResidual]}, io[op.kY]);
  } else {
    with_function(op.activation, [&]<class F>(F function) {
      sweep(call.stream, type, Normalise<false, F>{norm, function}, {io[op.kX]}, io[op.kY]);
    });
  }
}

template <class O>
void measure(const O& op, const Call& call) {
  write_moments(call.stream, call.signature[op.kX], elements_of(call, op.kX), call.io.get<float>(op.kMean),
                call.io.get<float>(op.kVariance), call.io.scratch);
}

// x, dy, bypass -> dx
template <class Function>
struct BypassedGradient {
  static constexpr int kInputs = 3, kSums = 0;
  static constexpr bool kWrites = true;
  using Channel = typename InputGradient<Function>::Channel;

  DEVICE Channel channel(int c) const { return gradient.channel(c); }
  DEVICE float operator()(const Channel& c, const float* in, float* sums) const {
    return gradient(c, in, sums) + in[2];
  }

  InputGradient<Function> gradient;
};

// The last pass of a batch norm's gradient. O is a BatchNormGrad or a FusedGradInput.
template <class O, class Function>
void write_input_gradient(const O& op, const Call& call, float epsilon, Function function, const void* dy) {
  const Operands& io = call.io;
  Swept swept(call.signature[op.kX]);
  const InputGradient<Function> gradient = input_gradient_of(op, io, epsilon, swept.rows, function);
  if (op.bypassed) {
    swept.last_channels = call.signature[op.kBypass].channels();
    sweep(call.stream, swept, BypassedGradient<Function>{gradient}, {io[op.kX], dy, io[op.kBypass]}, io[op.kDx]);
  } else {
    sweep(call.stream, swept, gradient, {io[op.kX], dy}, io[op.kDx]);
  }
}

}  // namespace

int64_t scratch_bytes(const Moments& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kX], 2);
}

void run(const Moments& op, const Call& call) { measure(op, call); }

int64_t scratch_bytes(const BatchNorm& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kX], 2);
}

int64_t repeated_bytes(const BatchNorm& op, const OpSignature& signature) { return signature[op.kX].bytes(); }

void run(const BatchNorm& op, const Call& call) {
  measure(op, call);
  normalise(op, call);
}

void run(const BatchNormInference& op, const Call& call) { normalise(op, call); }

int64_t scratch_bytes(const BatchNormGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kDy], 2);
}

int64_t repeated_bytes(const BatchNormGrad& op, const OpSignature& signature) { return 2 * signature[op.kX].bytes(); }

void add_up_gradients(Stream& stream, const void* scratch, int64_t parts, int64_t channels, const Norm& norm,
                      float* dgamma, float* dbeta) {
  add_up<2>(stream, scratch, parts, channels, [=] ON_DEVICE(int64_t c, const double* sums) {
    dbeta[c] = sums[0];
    dgamma[c] = sums[1] * inverse_deviation(norm, c);
  });
}

void run(const BatchNormGrad& op, const Call& call) {
  if (op.residual) return run_with_residual(op, call);
  const Operands& io = call.io;
  const TensorType& type = call.signature[op.kDy];
  const Norm norm = norm_of(op, io, op.epsilon);
  with_function(op.activation, [&]<class F>(F function) {
    const int64_t parts =
        sweep(call.stream, type, SumGradients<F>{norm, function}, {io[op.kX], io[op.kDy]}, nullptr, io.scratch);
    add_up_gradients(call.stream, io.scratch, parts, type.channels(), norm, io.get<float>(op.kDgamma),
                     io.get<float>(op.kDbeta));
    write_input_gradient(op, call, op.epsilon, function, io[op.kDy]);
  });
}

void run(const UpdateMovingStatistics& op, const Call& call) {
  const double decay = op.decay;
  const double unbias = op.bessel_factor();
  const auto *old_mean = call.io.get<float>(op.kMovingMean), *old_variance = call.io.get<float>(op.kMovingVariance);
  const auto *mean = call.io.get<float>(op.kMean), *variance = call.io.get<float>(op.kVariance);
  auto *new_mean = call.io.get<float>(op.kNewMean), *new_variance = call.io.get<float>(op.kNewVariance);
  for_each(call.stream, call.signature[op.kMovingMean].elements(), [=] ON_DEVICE(int64_t c) {
    new_mean[c] = decay * old_mean[c] + (1 - decay) * mean[c];
    new_variance[c] = decay * old_variance[c] + (1 - decay) * variance[c] * unbias;
  });
}

void write_scale_and_shift(const Norm& norm, int64_t channels, void* scale, void* shift, Stream& stream) {
  const Elements scales{DType::kF16, scale}, shifts{DType::kF16, shift};
  for_each(stream, channels, [=] ON_DEVICE(int64_t c) {
    const Affine affine = Affine::of(norm, c);
    scales.set(c, affine.scale);
    // This uses the rounded scale, so that the mean still cancels.
    shifts.set(c, affine.beta - affine.mean * scales[c]);
  });
}

void write_engine_vectors(const Norm& norm, int64_t channels, const EngineVectors& vectors, Stream& stream) {
  for_each(stream, channels, [=] ON_DEVICE(int64_t c) {
    vectors.inverse_deviation[c] = inverse_deviation(norm, c);
    vectors.gamma[c] = 0;
    vectors.beta[c] = -0x1p-24F;
  });
}

void finish_statistics(const TensorType& type, float* sums, float* squares, Stream& stream) {
  const double share = 1.0 / type.rows();
  for_each(stream, type.channels(), [=] ON_DEVICE(int64_t c) {
    const double mean = sums[c] * share;
    sums[c] = mean;
    squares[c] = variance_from(squares[c] * share, mean);
  });
}

void finish_norm_gradient(const FusedGradInput& op, const Call& call) {
  write_input_gradient(op, call, op.norm.epsilon, Clamp(), call.io[op.residual ? op.kDresidual : op.kDx]);
}

}  // namespace cnnbench::cuda
