#include "backend/cuda/kernels/rows.h"

// The work of attention around its matrix products: the layout of the heads, and the softmax.
namespace cnnbench::cuda {
namespace {

// A thread moves one pack between the tokens and the padded matrices.
template <class P>
struct MoveHeads {
  DEVICE void operator()(int64_t i) const {
    const AttentionShape& shape = heads.shape;
    const uint32_t packs = heads.size() / P::kSize, rows = heads.tokens(), count = heads.count(), each = shape.heads;
    const uint32_t row = i / packs, matrix = row / rows;
    const int64_t pack = i - int64_t{row} * packs, token = row % rows, real_packs = shape.head_size / P::kSize;
    const int64_t part = matrix / count, picture = matrix % count / each, head = matrix % each;
    const int64_t in_tokens = (((picture * shape.tokens + token) * parts + part) * each + head) * real_packs + pack;
    if (token < shape.tokens && pack < real_packs) {
      to[splits ? i : in_tokens] = from[splits ? in_tokens : i];
    } else if (splits) {
      to[i] = P{};
    }
  }

  Heads heads;
  int parts;
  bool splits;
  const P* from;
  P* to;
};

void move_heads(const Heads& heads, int parts, bool splits, const void* from, void* to, Stream& stream) {
  with_pack({heads.dtype, {heads.shape.head_size}}, [&]<class P>(P) {
    for_each(stream, parts * heads.count() * heads.tokens() * heads.size() / P::kSize,
             MoveHeads<P>{heads, parts, splits, static_cast<const P*>(from), static_cast<P*>(to)});
  });
}

// The passes find the largest score, sum the powers, and write the results.
template <class T, bool kGradient>
struct SoftmaxRow {
  static constexpr bool kTakesLargest = true;
  static constexpr int kSize = 4;
  using Floats = Pack<float, kSize>;
  using P = Pack<T, kSize>;

  DEVICE void operator()(int pass, int64_t row, int pack, const RowSums* known, RowSums& sums) const {
    const int64_t i = row * packs + pack;
    const Floats score = scores[i], dweight = kGradient && pass > 0 ? dweights[i] : Floats{};
    const float share = pass == 2 ? 1 / known[1].of[0] : 0;
    P weight{}, dscore{};
    UNROLL for (int k = 0; k < kSize; ++k) {
      const float masked = pack * kSize + k < tokens ? score[k] : -INFINITY;
      const float power = expf(masked - known[0].of[0]);
      if (pass == 0) {
        sums.of[0] = fmaxf(sums.of[0], masked);
      } else if (pass == 1) {
        sums.of[0] += power;
        if (kGradient) sums.of[1] += power * dweight[k];
      } else {
        weight.set(k, power * share);
        dscore.set(k, power * share * (dweight[k] - known[1].of[1] * share));
      }
    }
    if (pass == 2) weights[i] = weight;
    if (pass == 2 && kGradient) dscores[i] = dscore;
  }

  int tokens;
  int packs;
  const Floats* scores;
  const Floats* dweights;
  P* weights;
  P* dscores;
};

template <bool kGradient>
void softmax(const Heads& heads, const void* scores, const void* dweights, void* weights, void* dscores,
             Stream& stream) {
  with_type(heads.dtype, [&]<class T>(T) {
    using Body = SoftmaxRow<T, kGradient>;
    using Floats = typename Body::Floats;
    using P = typename Body::P;
    const int tokens = heads.shape.tokens, packs = heads.tokens() / Body::kSize;
    for_each_row(stream, heads.count() * heads.tokens(), packs,
                 Body{tokens, packs, static_cast<const Floats*>(scores), static_cast<const Floats*>(dweights),
                      static_cast<P*>(weights), static_cast<P*>(dscores)});
  });
}

}  // namespace

void split_heads(const Heads& heads, int parts, const void* tokens, void* matrices, Stream& stream) {
  move_heads(heads, parts, true, tokens, matrices, stream);
}

void join_heads(const Heads& heads, int parts, const void* matrices, void* tokens, Stream& stream) {
  move_heads(heads, parts, false, matrices, tokens, stream);
}

void write_weights(const Heads& heads, const void* scores, void* weights, Stream& stream) {
  softmax<false>(heads, scores, nullptr, weights, nullptr, stream);
}

void write_weights_and_gradient(const Heads& heads, const void* scores, const void* dweights, void* weights,
                                void* dscores, Stream& stream) {
  softmax<true>(heads, scores, dweights, weights, dscores, stream);
}

}  // namespace cnnbench::cuda
