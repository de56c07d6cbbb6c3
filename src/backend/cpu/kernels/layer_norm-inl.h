// The SIMD kernels for layer norm. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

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

std::optional<Kernel> layer_norm_kernel(const OpSignature& signature) {
  if (signature.is<LayerNorm>()) return simd_kernel(signature, layer_norm);
  if (signature.is<LayerNormGrad>())
    return simd_kernel(signature, layer_norm_grad, ChannelScratch::bytes(signature[LayerNormGrad::kX].channels()));
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
