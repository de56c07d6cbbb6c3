#include "backend/cuda/kernels/batch_norm.h"
#include "backend/cuda/kernels/pool_window.h"

// A batch norm and the max pool after it, in one pass for each direction. Each is a sweep over its result, so that a
// thread keeps its channels' coefficients in registers.
namespace cnnbench::cuda {
namespace {

struct NormaliseAndPool {
  static constexpr int kInputs = 0, kSums = 0;
  static constexpr bool kWrites = false, kNeedsWidePacks = true, kTakesPacks = true;

  DEVICE Affine channel(int c) const { return Affine::of(norm, c); }
  template <class P>
  DEVICE void take(const Affine* affines, int pixel, int pack) const {
    // Values that round to the same number tie, as they do in the unfused ops.
    const auto normalise = [&](float value, int k) { return P::rounded(clamp(affines[k](value))); };
    const Largest<P> largest = find_largest(shape, {shape, pixel, pack, true}, static_cast<const P*>(x), normalise);
    const int i = pixel * shape.packs.value + pack;
    static_cast<P*>(y)[i] = largest.values;
    static_cast<Winners<P>*>(winners)[i] = largest.winners;
    static_cast<P*>(x_of_winners)[i] = largest.sources;
  }

  Norm norm;
  Clamp clamp;
  PoolShape shape;
  const void* x;
  void *y, *winners, *x_of_winners;
};

struct UnpoolAndFinish {
  static constexpr int kInputs = 0, kSums = 0;
  static constexpr bool kWrites = false, kNeedsWidePacks = true, kTakesPacks = true;
  using Channel = InputGradient<Clamp>::Channel;

  DEVICE Channel channel(int c) const { return gradient.channel(c); }
  template <class P>
  DEVICE void take(const Channel* channels, int pixel, int pack) const {
    const int i = pixel * shape.packs.value + pack;
    const P own = static_cast<const P*>(x)[i];
    float sums[P::kSize] = {};
    gather_winnings(shape, {shape, pixel, pack, false}, static_cast<const P*>(dy),
                    static_cast<const Winners<P>*>(winners), sums);
    P result;
    UNROLL for (int k = 0; k < P::kSize; ++k) {
      const float in[] = {own[k], sums[k]};
      result.set(k, gradient(channels[k], in, nullptr));
    }
    static_cast<P*>(dx)[i] = result;
  }

  InputGradient<Clamp> gradient;
  PoolShape shape;
  const void *x, *dy, *winners;
  void* dx;
};

int64_t packs_in_pixel(const TensorType& type) { return type.channels() / wide_pack_size(type.dtype); }
bool has_short_indices(const TensorType& x) { return has_wide_packs(x) && x.rows() * packs_in_pixel(x) <= INT32_MAX; }

}  // namespace

bool supports(const NormMaxPool& op, const OpSignature& signature) { return has_short_indices(signature[op.kX]); }
bool supports(const NormMaxPoolGrad& op, const OpSignature& signature) { return has_short_indices(signature[op.kX]); }

void run(const NormMaxPool& op, const Call& call) {
  const Operands& io = call.io;
  const TensorType& type = call.signature[op.kY];
  const NormaliseAndPool body{norm_of(op, io, op.norm.epsilon),
                              clamp_of(op.norm.activation),
                              {op.window, true, packs_in_pixel(type)},
                              io[op.kX],
                              io[op.kY],
                              io[op.kWinners],
                              io[op.kXOfWinners]};
  sweep(call.stream, type, body, {}, nullptr);
}

int64_t scratch_bytes(const NormMaxPoolGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kDy], 2);
}

int64_t repeated_bytes(const NormMaxPoolGrad& op, const OpSignature& signature) { return signature[op.kDy].bytes(); }

void run(const NormMaxPoolGrad& op, const Call& call) {
  const Operands& io = call.io;
  const TensorType& type = call.signature[op.kX];
  const InputGradient<Clamp> gradient =
      input_gradient_of(op, io, op.norm.epsilon, type.rows(), clamp_of(op.norm.activation));
  const int64_t parts =
      sweep(call.stream, call.signature[op.kDy], SumGradients<Clamp>{gradient.norm, gradient.function},
            {io[op.kXOfWinners], io[op.kDy]}, nullptr, io.scratch);
  add_up_gradients(call.stream, io.scratch, parts, type.channels(), gradient.norm, io.get<float>(op.kDgamma),
                   io.get<float>(op.kDbeta));
  const UnpoolAndFinish body{
      gradient, {op.window, false, packs_in_pixel(type)}, io[op.kX], io[op.kDy], io[op.kWinners], io[op.kDx]};
  sweep(call.stream, type, body, {}, nullptr);
}

}  // namespace cnnbench::cuda
