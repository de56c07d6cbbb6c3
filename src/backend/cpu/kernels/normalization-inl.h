// The SIMD kernels for batch norm. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Writes y. `scale` is gamma divided by the standard deviation.
template <class O>
void normalise(const O& op, const TensorType& type, const Operands& io, const float* scale) {
  const Clamp clamp = clamp_of(op.activation);
  const float *beta = io.get<float>(op.kBeta), *mean = io.get<float>(op.kMean);
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *x = io.get<T>(op.kX), *residual = io.find<T>(op.kResidual);
    T* y = io.get<T>(op.kY);
    parallel_for_each_row(type, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      Vec value = hn::MulAdd(load(x + i, lanes) - load(mean + c, lanes), load(scale + c, lanes), load(beta + c, lanes));
      if (residual != nullptr) value += load(residual + i, lanes);
      store(activate(clamp, value), y + i, lanes);
    });
  });
}

// Reads x twice and writes y once.
void batch_norm(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<BatchNorm>();
  const TensorType& type = signature[op.kX];
  const double rows = type.rows();
  const auto* gamma = io.get<float>(op.kGamma);
  auto *mean = io.get<float>(op.kMean), *variance = io.get<float>(op.kVariance);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float* scale = scratch.shared(0);

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.get<T>(op.kX);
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
      scale[c] = gamma[c] * inverse_deviation(variance[c], op.epsilon);
    });
  });
  normalise(op, type, io, scale);
}

// With dz for the gradient before the activation: dx = scale * dz - constant - slope * (x - mean), where the last two
// come from sums of dz over the batch. So one pass takes the sums and a second writes dx.
void write_input_gradient(const BatchNormGrad& op, const TensorType& type, const SecondPass& pass) {
  const double rows = type.rows();
  const Clamp clamp = clamp_of(op.residual ? Activation::kNone : op.activation);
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

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = static_cast<const T*>(pass.dz), *x = static_cast<const T*>(pass.x);
    T* dx = static_cast<T*>(pass.dx);
    parallel_for_each_row(type, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      const Vec centred = load(x + i, lanes) - load(mean + c, lanes), factor = load(scale + c, lanes);
      const Vec dz =
          activation_gradient(clamp, load(dy + i, lanes), hn::MulAdd(centred, factor, load(beta + c, lanes)));
      const Vec direct = hn::MulSub(dz, factor, load(constant + c, lanes));
      store(hn::NegMulAdd(centred, load(slope + c, lanes), direct), dx + i, lanes);
    });
  });
}

void batch_norm_grad(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<BatchNormGrad>();
  const TensorType& type = signature[op.kDy];
  const Clamp clamp = clamp_of(op.activation);
  const auto *beta = io.get<float>(op.kBeta), *mean = io.get<float>(op.kMean);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float* scale = scratch.shared(0);
  write_scale(norm_of(op, io, op.epsilon), type.channels(), scale);

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.get<T>(op.kDy), *x = io.get<T>(op.kX), *y = io.find<T>(op.kY), *second_dy = io.find<T>(op.kAddend);
    T* dresidual = io.find<T>(op.kDresidual);
    sum_each_channel(type, scratch, [=](int64_t i, int64_t c, auto lanes, Vec& sum, Vec& moment) CNNBENCH_INLINE {
      const Vec centred = load(x + i, lanes) - load(mean + c, lanes);
      Vec dz = load(dy + i, lanes);
      if (y == nullptr) {
        dz = activation_gradient(clamp, dz, hn::MulAdd(centred, load(scale + c, lanes), load(beta + c, lanes)));
      } else {
        if (second_dy != nullptr) dz += load(second_dy + i, lanes);
        dz = activation_gradient(clamp, dz, load(y + i, lanes));
        store(dz, dresidual + i, lanes);
      }
      sum += dz;
      moment = hn::MulAdd(dz, centred, moment);
    });
  });
  write_input_gradient(op, type,
                       {norm_of(op, io, op.epsilon), io[op.kX], op.residual ? io[op.kDresidual] : io[op.kDy],
                        io[op.kDx], io.get<float>(op.kDgamma), io.get<float>(op.kDbeta), io.scratch});
}

void batch_norm_inference(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<BatchNormInference>();
  auto* scale = static_cast<float*>(io.scratch);
  write_scale(norm_of(op, io, op.epsilon), signature[op.kX].channels(), scale);
  normalise(op, signature[op.kX], io, scale);
}

// Returns the mean over a row of term(channel, lanes).
template <class Term>
HWY_INLINE Vec mean_of_row(int64_t channels, Term term) {
  Vec sum = splat(0);
  for_each_vector(0, channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
    sum += hn::IfThenElseZero(hn::FirstN(kFloats, lanes.count), term(c, lanes));
  });
  return splat(hn::ReduceSum(kFloats, sum) / channels);
}

// One pixel's channels, as a layer norm sees them. They stay in the L1 cache, so memory is read once.
template <class T>
struct NormalisedRow {
  HWY_INLINE NormalisedRow(const T* row, int64_t channels, float epsilon) : x(row) {
    mean = mean_of_row(channels, [=](int64_t c, auto lanes) CNNBENCH_INLINE { return load(row + c, lanes); });
    const Vec variance = mean_of_row(channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      const Vec centred = load(row + c, lanes) - mean;
      return centred * centred;
    });
    inverse_deviation = splat(1) / hn::Sqrt(variance + splat(epsilon));
  }
  template <class Lanes>
  HWY_INLINE Vec at(int64_t c, Lanes lanes) const {
    return (load(x + c, lanes) - mean) * inverse_deviation;
  }

  const T* x;
  Vec mean;
  Vec inverse_deviation;
};

void layer_norm(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<LayerNorm>();
  const TensorType& type = signature[op.kX];
  const int64_t channels = type.channels();
  const float *gamma = io.get<float>(op.kGamma), *beta = io.get<float>(op.kBeta);
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    parallel_for(type.rows(), [&](Part part) HWY_ATTR {
      for (int64_t first = part.begin * channels; first < part.end * channels; first += channels) {
        const NormalisedRow<T> row(io.get<T>(op.kX) + first, channels, op.epsilon);
        for_each_vector(0, channels, [&, y = io.get<T>(op.kY) + first](int64_t c, auto lanes) CNNBENCH_INLINE {
          store(hn::MulAdd(row.at(c, lanes), load(gamma + c, lanes), load(beta + c, lanes)), y + c, lanes);
        });
      }
    });
  });
}

// Writes one row of dx, and adds the row's terms to the sums for dbeta and dgamma, which lie `width` apart.
template <class T>
void layer_norm_grad_row(const NormalisedRow<T>& row, const T* dy, const float* gamma, int64_t channels, T* dx,
                         float* sums, int64_t width) {
  const auto dnormal = [=](int64_t c, auto lanes)
                           CNNBENCH_INLINE { return load(dy + c, lanes) * load(gamma + c, lanes); };
  const Vec mean = mean_of_row(channels, dnormal);
  const Vec slope = mean_of_row(
      channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE { return dnormal(c, lanes) * row.at(c, lanes); });
  for_each_vector(0, channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
    const Vec normal = row.at(c, lanes), gradient = load(dy + c, lanes);
    store(hn::NegMulAdd(normal, slope, dnormal(c, lanes) - mean) * row.inverse_deviation, dx + c, lanes);
    store(load(sums + c, lanes) + gradient, sums + c, lanes);
    store(hn::MulAdd(gradient, normal, load(sums + width + c, lanes)), sums + width + c, lanes);
  });
}

void layer_norm_grad(const OpSignature& signature, const Operands& io) {
  constexpr int64_t kRowsInFloat = 256;  // Longer sums go on in double.
  const auto& op = signature.as<LayerNormGrad>();
  const TensorType& type = signature[op.kX];
  const int64_t channels = type.channels();
  const ChannelScratch scratch(channels, io.scratch);
  scratch.clear();
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    parallel_for(type.rows(), [&](Part part) HWY_ATTR {
      float* recent = scratch.recent_sums(part.index);
      for (int64_t start = part.begin; start < part.end; start += kRowsInFloat) {
        std::fill_n(recent, 2 * scratch.width(), 0.0F);
        for (int64_t i = start * channels; i < std::min(start + kRowsInFloat, part.end) * channels; i += channels) {
          layer_norm_grad_row<T>({io.get<T>(op.kX) + i, channels, op.epsilon}, io.get<T>(op.kDy) + i,
                                 io.get<float>(op.kGamma), channels, io.get<T>(op.kDx) + i, recent, scratch.width());
        }
        for (int64_t c = 0; c < 2 * scratch.width(); ++c) scratch.sums(part.index)[c] += recent[c];
      }
    });
  });
  scratch.for_each_total([&](int64_t c, double sum, double moment) HWY_ATTR {
    io.get<float>(op.kDbeta)[c] = sum;
    io.get<float>(op.kDgamma)[c] = moment;
  });
}

std::optional<Kernel> normalization_kernel(const OpSignature& signature) {
  const auto sums_bytes = [&] { return ChannelScratch::bytes(signature.inputs.front().channels()); };
  if (signature.is<LayerNorm>()) return simd_kernel(signature, layer_norm);
  if (signature.is<LayerNormGrad>()) return simd_kernel(signature, layer_norm_grad, sums_bytes());
  if (signature.is<BatchNorm>()) return simd_kernel(signature, batch_norm, sums_bytes());
  if (signature.is<BatchNormGrad>()) return simd_kernel(signature, batch_norm_grad, sums_bytes());
  if (signature.is<BatchNormInference>())
    return simd_kernel(signature, batch_norm_inference, signature[BatchNormInference::kGamma].bytes());
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
