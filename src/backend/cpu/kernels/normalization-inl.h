// The SIMD kernels for batch norm. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Writes y. `scale` is gamma divided by the standard deviation.
template <class O>
void normalise(const O& op, const TensorType& type, const Operands& io, const float* scale) {
  const float *beta = io.get<float>(op.kBeta), *mean = io.get<float>(op.kMean);
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *x = io.get<T>(op.kX), *residual = io.find<T>(op.kResidual);
    T* y = io.get<T>(op.kY);
    with_activation(op.activation, [&](auto function) HWY_ATTR {
      parallel_for_each_row(type, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
        Vec value =
            hn::MulAdd(load(x + i, lanes) - load(mean + c, lanes), load(scale + c, lanes), load(beta + c, lanes));
        if (residual != nullptr) value += load(residual + i, lanes);
        store(activate(function, value), y + i, lanes);
      });
    });
  });
}

void write_moments(const TensorType& type, const void* tensor, const ChannelScratch& scratch, float* mean,
                   float* variance) {
  const double rows = type.rows();
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = static_cast<const T*>(tensor);
    // Sums of x minus its first row. Plain sums of squares would cancel where the mean is far from zero.
    sum_each_channel(type, scratch, [=](int64_t i, int64_t c, auto lanes, Vec& sum, Vec& squares) CNNBENCH_INLINE {
      const Vec shifted = load(x + i, lanes) - load(x + c, lanes);
      sum += shifted;
      squares = hn::MulAdd(shifted, shifted, squares);
    });
    scratch.for_each_total([&](int64_t c, double sum, double squares) HWY_ATTR {
      const double offset = sum / rows;
      mean[c] = hwy::ConvertScalarTo<float>(x[c]) + offset;
      variance[c] = std::max(squares / rows - offset * offset, 0.0);
    });
  });
}

void moments(const OpSignature& signature, const Operands& io) {
  const TensorType& type = signature[Moments::kX];
  write_moments(type, io[Moments::kX], {type.channels(), io.scratch}, io.get<float>(Moments::kMean),
                io.get<float>(Moments::kVariance));
}

// Reads x twice and writes y once.
void batch_norm(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<BatchNorm>();
  const TensorType& type = signature[op.kX];
  const ChannelScratch scratch(type.channels(), io.scratch);
  write_moments(type, io[op.kX], scratch, io.get<float>(op.kMean), io.get<float>(op.kVariance));
  write_scale(norm_of(op, io, op.epsilon), type.channels(), scratch.shared(0));
  normalise(op, type, io, scratch.shared(0));
}

// With dz for the gradient before the activation: dx = scale * dz - constant - slope * (x - mean), where the last two
// come from sums of dz over the batch. So one pass takes the sums and a second writes dx.
void write_input_gradient(const BatchNormGrad& op, const TensorType& type, const SecondPass& pass) {
  const double rows = type.rows();
  const Clamp clamp = clamp_of(op.residual || !is_clamp(op.activation) ? Activation::kNone : op.activation);
  const float *beta = pass.norm.beta, *mean = pass.norm.mean;
  const ChannelScratch scratch(type.channels(), pass.scratch);
  float *scale = scratch.shared(0), *constant = scratch.shared(1), *slope = scratch.shared(2);
  scratch.for_each_total([&](int64_t c, double sum, double moment) HWY_ATTR {
    const double inverse = inverse_deviation(pass.norm.variance[c], op.epsilon);
    pass.dgamma[c] = moment * inverse;
    pass.dbeta[c] = sum;
    constant[c] = scale[c] * sum / rows;
    slope[c] = scale[c] * inverse * inverse * moment / rows;
  });
  if (op.defers) return;

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = static_cast<const T*>(pass.dz), *x = static_cast<const T*>(pass.x);
    T* dx = static_cast<T*>(pass.dx);
    const T* bypass = static_cast<const T*>(pass.bypass);
    parallel_for_each_row(
        type, [=, step = pass.bypass_channels](int64_t i, int64_t c, auto lanes, int64_t row) CNNBENCH_INLINE {
          const Vec centred = load(x + i, lanes) - load(mean + c, lanes), factor = load(scale + c, lanes);
          const Vec dz =
              activation_gradient(clamp, load(dy + i, lanes), hn::MulAdd(centred, factor, load(beta + c, lanes)));
          Vec direct = hn::MulSub(dz, factor, load(constant + c, lanes));
          if (bypass != nullptr) direct += load(bypass + row * step + c, lanes);
          store(hn::NegMulAdd(centred, load(slope + c, lanes), direct), dx + i, lanes);
        });
  });
}

void batch_norm_grad(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<BatchNormGrad>();
  const TensorType& type = signature[op.kDy];
  const auto *beta = io.get<float>(op.kBeta), *mean = io.get<float>(op.kMean);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float* scale = scratch.shared(0);
  write_scale(norm_of(op, io, op.epsilon), type.channels(), scale);

  // A clamp is cheap to apply again, so only other gradients are stored for the second pass.
  void* saved = op.gives_dresidual() ? io[op.kDresidual] : is_clamp(op.activation) && !op.defers ? nullptr : io[op.kDx];
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.get<T>(op.kDy), *x = io.get<T>(op.kX), *second_dy = io.find<T>(op.kAddend);
    const T* y = op.residual ? io.get<T>(op.kY) : nullptr;
    with_activation(op.activation, [&](auto function) HWY_ATTR {
      sum_each_channel(type, scratch, [=](int64_t i, int64_t c, auto lanes, Vec& sum, Vec& moment) CNNBENCH_INLINE {
        const Vec centred = load(x + i, lanes) - load(mean + c, lanes);
        Vec dz = load(dy + i, lanes);
        if (second_dy != nullptr) dz += load(second_dy + i, lanes);
        dz = activation_gradient(
            function, dz,
            y != nullptr ? load(y + i, lanes) : hn::MulAdd(centred, load(scale + c, lanes), load(beta + c, lanes)));
        if (saved != nullptr) store(dz, static_cast<T*>(saved) + i, lanes);
        sum += dz;
        moment = hn::MulAdd(dz, centred, moment);
      });
    });
  });
  write_input_gradient(op, type, second_pass_of(op, op.epsilon, signature, io, saved != nullptr ? saved : io[op.kDy]));
}

void batch_norm_inference(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<BatchNormInference>();
  auto* scale = static_cast<float*>(io.scratch);
  write_scale(norm_of(op, io, op.epsilon), signature[op.kX].channels(), scale);
  normalise(op, signature[op.kX], io, scale);
}

// It runs in each step of training with a frozen batch norm. It computes in double, so that it rounds only once.
void fold_batch_norm(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<FoldBatchNorm>();
  const int64_t channels = signature[op.kFilter].channels();
  const Norm norm = norm_of(op, io, op.epsilon);
  const auto *filter = io.get<float>(op.kFilter), *bias = io.find<float>(op.kBias);
  auto* scale = static_cast<double*>(io.scratch);
  for (int64_t c = 0; c < channels; ++c) {
    scale[c] = norm.gamma[c] / std::sqrt(double{norm.variance[c]} + op.epsilon);
    io.get<float>(op.kNewBias)[c] = ((bias == nullptr ? 0.0 : bias[c]) - norm.mean[c]) * scale[c] + norm.beta[c];
  }
  parallel_for(signature[op.kFilter].rows(), [=, folded = io.get<float>(op.kNewFilter)](Part part) HWY_ATTR {
    for (int64_t row = part.begin * channels; row < part.end * channels; row += channels) {
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) folded[row + c] = filter[row + c] * scale[c];
    }
  });
}

// It is too small for threads. But with many of them, a slow loop here would be a visible part of the step.
void update_moving_statistics(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<UpdateMovingStatistics>();
  const auto update = [&](In moving, In recent, Out result, double factor) HWY_ATTR {
    const float *old = io.get<float>(moving), *batch = io.get<float>(recent);
    float* updated = io.get<float>(result);
    const int64_t channels = signature[moving].elements();
    const double decay = op.decay;
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) updated[c] = decay * old[c] + (1 - decay) * batch[c] * factor;
  };
  update(op.kMovingMean, op.kMean, op.kNewMean, 1);
  update(op.kMovingVariance, op.kVariance, op.kNewVariance, op.bessel_factor());
}

std::optional<Kernel> normalization_kernel(const OpSignature& signature) {
  if (signature.is<UpdateMovingStatistics>()) return simd_kernel(signature, update_moving_statistics);
  if (signature.is<FoldBatchNorm>())
    return simd_kernel(signature, fold_batch_norm, signature[FoldBatchNorm::kGamma].elements() * sizeof(double));
  const auto sums_bytes = [&] { return ChannelScratch::bytes(signature.inputs.front().channels()); };
  if (signature.is<Moments>()) return simd_kernel(signature, moments, sums_bytes());
  if (signature.is<BatchNorm>()) return simd_kernel(signature, batch_norm, sums_bytes());
  if (signature.is<BatchNormGrad>()) return simd_kernel(signature, batch_norm_grad, sums_bytes());
  if (signature.is<BatchNormInference>())
    return simd_kernel(signature, batch_norm_inference, signature[BatchNormInference::kGamma].bytes());
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
