#include "backend/cuda/kernels/sweep.h"

namespace cnnbench::cuda {
namespace {

DEVICE float inverse_deviation(const Norm& norm, int64_t c) { return 1 / sqrtf(norm.variance[c] + norm.epsilon); }

// Both directions go through this, so that the backward one finds the same y, bit for bit, as the forward one stored.
struct Affine {
  static DEVICE Affine of(const Norm& norm, int64_t c) {
    return {norm.mean[c], norm.gamma[c] * inverse_deviation(norm, c), norm.beta[c]};
  }
  DEVICE float operator()(float x) const { return fmaf(x - mean, scale, beta); }

  float mean;
  float scale;
  float beta;
};

// Of x minus its first row. Plain sums of squares would cancel where the mean is far from zero.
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

// Keeps a NaN.
DEVICE float variance_from(double squares, double mean, double rows) {
  const double variance = squares / rows - mean * mean;
  return variance < 0 ? 0 : variance;
}

// x[, residual] -> y
template <bool kResidual>
struct Normalise {
  static constexpr int kInputs = 1 + kResidual, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE Affine channel(int c) const { return Affine::of(norm, c); }
  DEVICE float operator()(const Affine& affine, const float* in, float* /*sums*/) const {
    return activate(clamp, kResidual ? affine(in[0]) + in[kInputs - 1] : affine(in[0]));
  }

  Norm norm;
  Clamp clamp;
};

void normalise(const Call& call, const Norm& norm, Activation activation, const void* residual) {
  const TensorType& type = call.region.inputs[0];
  const void* x = call.io.inputs[0];
  if (residual != nullptr) {
    sweep(call.stream, type, Normalise<true>{norm, Clamp(activation)}, {x, residual}, call.io.outputs[0]);
  } else {
    sweep(call.stream, type, Normalise<false>{norm, Clamp(activation)}, {x}, call.io.outputs[0]);
  }
}

// x, dy[, y[, a second dy]] -> the sums of dz, the gradient before the activation. With y it also writes dz.
template <int kCount>
struct SumGradients {
  static constexpr int kInputs = kCount, kSums = 2;
  static constexpr bool kWrites = kCount > 2;

  DEVICE Affine channel(int c) const { return Affine::of(norm, c); }
  DEVICE float operator()(const Affine& affine, const float* in, float* sums) const {
    const float dy = kCount == 4 ? in[1] + in[kCount - 1] : in[1];
    const float dz = activation_gradient(clamp, dy, kWrites ? in[kWrites ? 2 : 0] : affine(in[0]));
    sums[0] += dz;
    sums[1] += dz * (in[0] - affine.mean);
    return dz;
  }

  Norm norm;
  Clamp clamp;
};

// x, dy -> dx = scale * dz - constant - slope * (x - mean)
struct InputGradient {
  static constexpr int kInputs = 2, kSums = 0;
  static constexpr bool kWrites = true;
  struct Channel {
    Affine affine;
    float constant;
    float slope;
  };

  DEVICE Channel channel(int c) const {
    const Affine affine = Affine::of(norm, c);
    return {affine, affine.scale * dbeta[c] / rows, affine.scale * dgamma[c] * inverse_deviation(norm, c) / rows};
  }
  DEVICE float operator()(const Channel& c, const float* in, float* /*sums*/) const {
    const float dz = activation_gradient(clamp, in[1], c.affine(in[0]));
    return c.affine.scale * dz - c.constant - c.slope * (in[0] - c.affine.mean);
  }

  Norm norm;
  Clamp clamp;
  const float* dgamma;
  const float* dbeta;
  float rows;
};

}  // namespace

int64_t scratch_bytes(const BatchNorm& /*op*/, const Region& region) {
  return sweep_scratch_bytes(region.inputs[0], 2);
}

void run(const BatchNorm& op, const Call& call) {
  const TensorType& type = call.region.inputs[0];
  const double rows = type.rows();
  const Elements x = input_elements(call, 0);
  auto *mean = call.io.output<float>(1), *variance = call.io.output<float>(2);
  const int64_t parts = sweep(call.stream, type, SumShifted{x}, {x.data}, nullptr, call.io.scratch);
  add_up<2>(call.stream, call.io.scratch, parts, type.channels(), [=] ON_DEVICE(int64_t c, const double* sums) {
    mean[c] = x[c] + sums[0] / rows;
    variance[c] = variance_from(sums[1], sums[0] / rows, rows);
  });
  normalise(call, {call.io.input<float>(1), call.io.input<float>(2), mean, variance, op.epsilon}, op.activation,
            call.io.input<void>(3));
}

void run(const BatchNormInference& op, const Call& call) {
  normalise(call, norm_from(call.io, 1, op.epsilon), op.activation, call.io.input<void>(5));
}

int64_t scratch_bytes(const BatchNormGrad& /*op*/, const Region& region) {
  return sweep_scratch_bytes(region.inputs[0], 2);
}

void run(const BatchNormGrad& op, const Call& call) {
  const auto& [region, io, stream] = call;
  const TensorType& type = region.inputs[0];
  const Norm norm = norm_from(io, 2, op.epsilon);
  const Clamp clamp(op.activation);
  const void *dy = io.inputs[0], *x = io.inputs[1], *y = io.input<void>(6);
  void* dz = io.output<void>(3);
  auto *dgamma = io.output<float>(1), *dbeta = io.output<float>(2);

  const int64_t parts =
      op.summed     ? sweep(stream, type, SumGradients<4>{norm, clamp}, {x, dy, y, io.inputs[7]}, dz, io.scratch)
      : op.residual ? sweep(stream, type, SumGradients<3>{norm, clamp}, {x, dy, y}, dz, io.scratch)
                    : sweep(stream, type, SumGradients<2>{norm, clamp}, {x, dy}, nullptr, io.scratch);
  add_up<2>(stream, io.scratch, parts, type.channels(), [=] ON_DEVICE(int64_t c, const double* sums) {
    dbeta[c] = sums[0];
    dgamma[c] = sums[1] * inverse_deviation(norm, c);
  });
  const InputGradient gradient{norm, op.residual ? Clamp(Activation::kNone) : clamp, dgamma, dbeta,
                               static_cast<float>(type.rows())};
  sweep(stream, type, gradient, {x, op.residual ? dz : dy}, io.outputs[0]);
}

void run(const UpdateMovingStatistics& op, const Call& call) {
  const double decay = op.decay;
  const double unbias = op.samples > 1 ? op.samples / (op.samples - 1.0) : 1;
  const auto *old_mean = call.io.input<float>(0), *old_variance = call.io.input<float>(1);
  const auto *mean = call.io.input<float>(2), *variance = call.io.input<float>(3);
  auto *new_mean = call.io.output<float>(0), *new_variance = call.io.output<float>(1);
  for_each(call.stream, call.region.inputs[0].elements(), [=] ON_DEVICE(int64_t c) {
    new_mean[c] = decay * old_mean[c] + (1 - decay) * mean[c];
    new_variance[c] = decay * old_variance[c] + (1 - decay) * variance[c] * unbias;
  });
}

void run(const FoldBatchNorm& op, const Call& call) {
  const Norm norm = norm_from(call.io, 1, op.epsilon);
  const int64_t channels = call.region.inputs[0].channels();
  const auto *filter = call.io.input<float>(0), *bias = call.io.input<float>(5);
  auto *new_filter = call.io.output<float>(0), *new_bias = call.io.output<float>(1);
  for_each(call.stream, call.region.inputs[0].elements(), [=] ON_DEVICE(int64_t i) {
    const Affine affine = Affine::of(norm, i % channels);
    new_filter[i] = filter[i] * affine.scale;
    if (i < channels) new_bias[i] = affine(bias == nullptr ? 0 : bias[i]);
  });
}

void write_scale_and_shift(const Norm& norm, int64_t channels, void* scale, void* shift, Stream& stream) {
  const Elements scales{DType::kF16, scale}, shifts{DType::kF16, shift};
  for_each(stream, channels, [=] ON_DEVICE(int64_t c) {
    const Affine affine = Affine::of(norm, c);
    scales.set(c, affine.scale);
    shifts.set(c, affine.beta - affine.mean * scales[c]);  // With the rounded scale, so that the mean still cancels.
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

void finish_norm_gradient(const TensorType& type, const Norm& norm, const void* x, const float* dgamma,
                          const float* dbeta, void* gradient, Stream& stream) {
  const InputGradient body{norm, Clamp(Activation::kNone), dgamma, dbeta, static_cast<float>(type.rows())};
  sweep(stream, type, body, {x, gradient}, gradient);
}

}  // namespace cnnbench::cuda
