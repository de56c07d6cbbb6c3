#include "backend/cuda/kernels/rows.h"
#include "backend/cuda/kernels/sweep.h"

// The first pass over a row finds its mean, and the second sums the squares around that mean, so that nothing cancels.
namespace cnnbench::cuda {
namespace {

struct alignas(8) RowStatistics {
  DEVICE float normalise(float x) const { return (x - mean) * inverse_deviation; }

  float mean;
  float inverse_deviation;
};

// The operands that both directions read.
template <class P>
struct LayerInput {
  using Floats = Pack<float, P::kSize>;

  template <class O>
  LayerInput(const O& op, const Call& call)
      : x(call.io.get<P>(op.kX)),
        gamma(call.io.get<Floats>(op.kGamma)),
        packs(call.signature[op.kX].channels() / P::kSize),
        share(1.0F / call.signature[op.kX].channels()),
        epsilon(op.epsilon) {}

  DEVICE RowStatistics statistics(const RowSums* known) const {
    return {known[0].of[0] * share, 1 / sqrtf(known[1].of[0] * share + epsilon)};
  }
  DEVICE void add_to_statistics(int pass, const P& values, const RowSums* known, RowSums& sums) const {
    UNROLL for (int k = 0; k < P::kSize; ++k) {
      const float centred = values[k] - known[0].of[0] * share;
      sums.of[0] += pass == 0 ? values[k] : centred * centred;
    }
  }

  const P* x;
  const Floats* gamma;
  int packs;
  float share;  // The weight of one channel in a mean.
  float epsilon;
};

template <class P>
struct NormaliseRow {
  static constexpr bool kTakesLargest = false;
  using Floats = Pack<float, P::kSize>;

  DEVICE void operator()(int pass, int64_t row, int pack, const RowSums* known, RowSums& sums) const {
    const P x = in.x[row * in.packs + pack];
    if (pass < 2) return in.add_to_statistics(pass, x, known, sums);
    const RowStatistics statistics = in.statistics(known);
    const Floats scale = in.gamma[pack], shift = beta[pack];
    P result;
    UNROLL for (int k = 0; k < P::kSize; ++k) result.set(k, fmaf(statistics.normalise(x[k]), scale[k], shift[k]));
    y[row * in.packs + pack] = result;
  }

  LayerInput<P> in;
  const Floats* beta;
  P* y;
};

// Writes dx, and keeps each row's statistics for SumLayerGradients.
template <class P>
struct RowGradient {
  static constexpr bool kTakesLargest = false;

  DEVICE void operator()(int pass, int64_t row, int pack, const RowSums* known, RowSums& sums) const {
    const int64_t i = row * in.packs + pack;
    const P x = in.x[i];
    if (pass < 2) in.add_to_statistics(pass, x, known, sums);
    if (pass == 0) return;
    const P gradient = dy[i];
    const Pack<float, P::kSize> scale = in.gamma[pack];
    if (pass == 1) {
      UNROLL for (int k = 0; k < P::kSize; ++k) {
        sums.of[1] += gradient[k] * scale[k];
        sums.of[2] += gradient[k] * scale[k] * (x[k] - known[0].of[0] * in.share);
      }
      return;
    }
    const RowStatistics statistics = in.statistics(known);
    const float constant = known[1].of[1] * in.share, slope = known[1].of[2] * in.share * statistics.inverse_deviation;
    const P added = bypass == nullptr ? P{} : bypass[i];
    P result;
    UNROLL for (int k = 0; k < P::kSize; ++k) {
      const float through_statistics = constant + slope * statistics.normalise(x[k]);
      result.set(k, (gradient[k] * scale[k] - through_statistics) * statistics.inverse_deviation + added[k]);
    }
    dx[i] = result;
    if (pack == 0) kept[row] = statistics;
  }

  LayerInput<P> in;
  const P* dy;
  const P* bypass;  // It may be null.
  P* dx;
  RowStatistics* kept;
};

// x, dy -> the gradients of beta and gamma
struct SumLayerGradients {
  static constexpr int kInputs = 2, kSums = 2;
  static constexpr bool kWrites = false;

  DEVICE int channel(int /*c*/) const { return 0; }
  DEVICE float operator()(int /*channel*/, const float* in, float* sums, int64_t row) const {
    sums[0] += in[1];
    sums[1] += in[1] * statistics[row].normalise(in[0]);
    return 0;
  }

  const RowStatistics* statistics;
};

// The scratch space holds the statistics of each row, and then the partial sums.
int64_t gradient_scratch_bytes(const TensorType& x) {
  return x.rows() * sizeof(RowStatistics) + sweep_scratch_bytes(x, 2);
}

template <class O>
void run_layer_gradient(const O& op, const Call& call, const void* bypass) {
  const Operands& io = call.io;
  const TensorType& type = call.signature[op.kX];
  auto* statistics = static_cast<RowStatistics*>(io.scratch);
  with_pack(type, [&]<class P>(P) {
    const RowGradient<P> body{
        {op, call}, io.get<P>(op.kDy), static_cast<const P*>(bypass), io.get<P>(op.kDx), statistics};
    for_each_row(call.stream, type.rows(), body.in.packs, body);
  });
  void* partials = statistics + type.rows();
  const int64_t parts =
      sweep(call.stream, type, SumLayerGradients{statistics}, {io[op.kX], io[op.kDy]}, nullptr, partials);
  auto *dgamma = io.get<float>(op.kDgamma), *dbeta = io.get<float>(op.kDbeta);
  add_up<2>(call.stream, partials, parts, type.channels(), [=] ON_DEVICE(int64_t c, const double* sums) {
    dbeta[c] = sums[0];
    dgamma[c] = sums[1];
  });
}

}  // namespace

void run(const LayerNorm& op, const Call& call) {
  const TensorType& type = call.signature[op.kX];
  with_pack(type, [&]<class P>(P) {
    const NormaliseRow<P> body{{op, call}, call.io.get<Pack<float, P::kSize>>(op.kBeta), call.io.get<P>(op.kY)};
    for_each_row(call.stream, type.rows(), body.in.packs, body);
  });
}

int64_t scratch_bytes(const LayerNormGrad& op, const OpSignature& signature) {
  return gradient_scratch_bytes(signature[op.kX]);
}
int64_t scratch_bytes(const BypassedLayerNormGrad& op, const OpSignature& signature) {
  return gradient_scratch_bytes(signature[op.kX]);
}

int64_t repeated_bytes(const LayerNormGrad& op, const OpSignature& signature) { return 2 * signature[op.kX].bytes(); }
int64_t repeated_bytes(const BypassedLayerNormGrad& op, const OpSignature& signature) {
  return 2 * signature[op.kX].bytes();
}

void run(const LayerNormGrad& op, const Call& call) { run_layer_gradient(op, call, nullptr); }
void run(const BypassedLayerNormGrad& op, const Call& call) { run_layer_gradient(op, call, call.io[op.kBypass]); }

}  // namespace cnnbench::cuda
