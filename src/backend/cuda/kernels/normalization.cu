#include "backend/cuda/kernels/sweep.h"

namespace cnnbench::cuda {
namespace {

DEVICE float inverse_deviation(const Norm& norm, int64_t c) { return 1 / sqrtf(norm.variance[c] + norm.epsilon); }

// Both passes use this, so that the backward pass recomputes exactly the y that the forward pass stored.
struct Affine {
  static DEVICE Affine of(const Norm& norm, int64_t c) {
    return {norm.mean[c], norm.gamma[c] * inverse_deviation(norm, c), norm.beta[c]};
  }
  DEVICE float operator()(float x) const { return fmaf(x - mean, scale, beta); }

  float mean;
  float scale;
  float beta;
};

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

// x[, residual] -> y
template <bool kResidual>
struct Normalise {
  static constexpr int kInputs = 1 + kResidual, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE Affine channel(int c) const { return Affine::of(norm, c); }
  DEVICE float operator()(const Affine& affine, const float* in, float* /*sums*/) const {
    return clamp(kResidual ? affine(in[0]) + in[kInputs - 1] : affine(in[0]));
  }

  Norm norm;
  Clamp clamp;
};

template <class O>
void normalise(const O& op, const Call& call) {
  const auto& [signature, io, stream] = call;
  const Norm norm = norm_of(op, io, op.epsilon);
  const Clamp clamp = clamp_of(op.activation);
  if (op.residual) {
    sweep(stream, signature[op.kX], Normalise<true>{norm, clamp}, {io[op.kX], io[op.kResidual]}, io[op.kY]);
  } else {
    sweep(stream, signature[op.kX], Normalise<false>{norm, clamp}, {io[op.kX]}, io[op.kY]);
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
    const float dz = clamp.gradient(dy, kWrites ? in[kWrites ? 2 : 0] : affine(in[0]));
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
    const float dz = clamp.gradient(in[1], c.affine(in[0]));
    return c.affine.scale * dz - c.constant - c.slope * (in[0] - c.affine.mean);
  }

  Norm norm;
  Clamp clamp;
  const float* dgamma;
  const float* dbeta;
  float rows;
};

}  // namespace

int64_t scratch_bytes(const BatchNorm& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kX], 2);
}

void run(const BatchNorm& op, const Call& call) {
  const TensorType& type = call.signature[op.kX];
  const double rows = type.rows();
  const Elements x = elements_of(call, op.kX);
  auto *mean = call.io.get<float>(op.kMean), *variance = call.io.get<float>(op.kVariance);
  const int64_t parts = sweep(call.stream, type, SumShifted{x}, {x.data}, nullptr, call.io.scratch);
  add_up<2>(call.stream, call.io.scratch, parts, type.channels(), [=] ON_DEVICE(int64_t c, const double* sums) {
    mean[c] = x[c] + sums[0] / rows;
    variance[c] = variance_from(sums[1], sums[0] / rows, rows);
  });
  normalise(op, call);
}

void run(const BatchNormInference& op, const Call& call) { normalise(op, call); }

int64_t scratch_bytes(const BatchNormGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kDy], 2);
}

void run(const BatchNormGrad& op, const Call& call) {
  const auto& [signature, io, stream] = call;
  const TensorType& type = signature[op.kDy];
  const Norm norm = norm_of(op, io, op.epsilon);
  const Clamp clamp = clamp_of(op.activation);
  const void *dy = io[op.kDy], *x = io[op.kX], *y = io.find<void>(op.kY);
  void* dz = io.find<void>(op.kDresidual);
  auto *dgamma = io.get<float>(op.kDgamma), *dbeta = io.get<float>(op.kDbeta);

  const int64_t parts =
      op.summed     ? sweep(stream, type, SumGradients<4>{norm, clamp}, {x, dy, y, io[op.kAddend]}, dz, io.scratch)
      : op.residual ? sweep(stream, type, SumGradients<3>{norm, clamp}, {x, dy, y}, dz, io.scratch)
                    : sweep(stream, type, SumGradients<2>{norm, clamp}, {x, dy}, nullptr, io.scratch);
  add_up<2>(stream, io.scratch, parts, type.channels(), [=] ON_DEVICE(int64_t c, const double* sums) {
    dbeta[c] = sums[0];
    dgamma[c] = sums[1] * inverse_deviation(norm, c);
  });
  const InputGradient gradient{norm, op.residual ? Clamp() : clamp, dgamma, dbeta, static_cast<float>(type.rows())};
  sweep(stream, type, gradient, {x, op.residual ? dz : dy}, io[op.kDx]);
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

void finish_norm_gradient(const TensorType& type, const Norm& norm, const void* x, const float* dgamma,
                          const float* dbeta, void* gradient, Stream& stream) {
  const InputGradient body{norm, Clamp(), dgamma, dbeta, static_cast<float>(type.rows())};
  sweep(stream, type, body, {x, gradient}, gradient);
}

}  // namespace cnnbench::cuda
