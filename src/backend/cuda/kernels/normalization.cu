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

// A NaN passes through.
DEVICE float variance_from(double squares, double mean, double rows) {
  const double variance = squares / rows - mean * mean;
  return variance < 0 ? 0 : variance;
}

void write_moments(Stream& stream, const TensorType& type, Elements x, float* mean, float* variance, void* scratch) {
  const double rows = type.rows();
  const int64_t parts = sweep(stream, type, SumShifted{x}, {x.data}, nullptr, scratch);
  add_up<2>(stream, scratch, parts, type.channels(), [=] ON_DEVICE(int64_t c, const double* sums) {
    mean[c] = x[c] + sums[0] / rows;
    variance[c] = variance_from(sums[1], sums[0] / rows, rows);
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
void write_input_gradient(const O& op, const Call& call, const Norm& norm, Function function, const void* dy) {
  const Operands& io = call.io;
  Swept swept(call.signature[op.kX]);
  const InputGradient<Function> gradient{norm, function, io.get<float>(op.kDgamma), io.get<float>(op.kDbeta),
                                         static_cast<float>(swept.rows)};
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

void run(const BatchNorm& op, const Call& call) {
  measure(op, call);
  normalise(op, call);
}

void run(const BatchNormInference& op, const Call& call) { normalise(op, call); }

int64_t scratch_bytes(const BatchNormGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kDy], 2);
}

void add_up_gradients(Stream& stream, const void* scratch, int64_t parts, int64_t channels, const Norm& norm,
                      float* dgamma, float* dbeta) {
  add_up<2>(stream, scratch, parts, channels, [=] ON_DEVICE(int64_t c, const double* sums) {
    dbeta[c] = sums[0];
    dgamma[c] = sums[1] * inverse_deviation(norm, c);
  });
}

void run(const BatchNormGrad& op, const Call& call) {
  const Operands& io = call.io;
  const TensorType& type = call.signature[op.kDy];
  const Norm norm = norm_of(op, io, op.epsilon);
  const void *dy = io[op.kDy], *x = io[op.kX];
  const auto sum = [&]<class Body>(const Body& body, const SweepInputs<Body>& inputs, void* dz) {
    const int64_t parts = sweep(call.stream, type, body, inputs, dz, io.scratch);
    add_up_gradients(call.stream, io.scratch, parts, type.channels(), norm, io.get<float>(op.kDgamma),
                     io.get<float>(op.kDbeta));
  };
  if (op.residual) {
    const Clamp clamp = clamp_of(op.activation);
    void* dz = io[op.kDresidual];
    op.summed ? sum(SumGradients<4>{norm, clamp}, {x, dy, io[op.kY], io[op.kAddend]}, dz)
              : sum(SumGradients<3>{norm, clamp}, {x, dy, io[op.kY]}, dz);
    write_input_gradient(op, call, norm, Clamp(), dz);
  } else {
    with_function(op.activation, [&]<class F>(F function) {
      sum(SumGradients<2, F>{norm, function}, {x, dy}, nullptr);
      write_input_gradient(op, call, norm, function, dy);
    });
  }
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

void write_inverse_deviation(const Norm& norm, int64_t channels, float* result, Stream& stream) {
  for_each(stream, channels, [=] ON_DEVICE(int64_t c) { result[c] = inverse_deviation(norm, c); });
}

void finish_statistics(const TensorType& type, float* sums, float* squares, Stream& stream) {
  const double rows = type.rows();
  for_each(stream, type.channels(), [=] ON_DEVICE(int64_t c) {
    const double mean = sums[c] / rows;
    sums[c] = mean;
    squares[c] = variance_from(squares[c], mean, rows);
  });
}

void finish_norm_gradient(const FusedGradInput& op, const Call& call) {
  write_input_gradient(op, call, norm_of(op, call.io, op.norm.epsilon), Clamp(), call.io[op.kDx]);
}

}  // namespace cnnbench::cuda
