#include "backend/cuda/attention.h"

namespace cnnbench::cuda {
namespace {

// The queries, keys and values of all heads, or their gradients. They lie one after the other.
struct HeadParts {
  static constexpr int kCount = 3;

  Matrices queries;
  Matrices keys;
  Matrices values;
};

// The matrices of one launch, in its scratch space. Scores stay in fp32, as the softmax magnifies their rounding
// errors.
class AttentionScratch {
 public:
  // With a null start, it only counts the bytes.
  AttentionScratch(const Heads& heads, bool has_gradients, void* start = nullptr)
      : heads_(heads), start_(static_cast<std::byte*>(start)) {
    x = take_parts();
    y = take(heads.dtype, heads.size());
    scores = take(DType::kF32, heads.tokens());
    weights = take(heads.dtype, heads.tokens());
    if (!has_gradients) return;
    dx = take_parts();
    dweights = take(DType::kF32, heads.tokens());
    dscores = take(heads.dtype, heads.tokens());
  }

  int64_t bytes() const { return used_; }
  // Each matrix is written and read. The backward pass reads the queries, the keys, dy and dscores twice.
  int64_t moved_bytes() const {
    const int64_t twice = dscores.count == 0 ? 0 : 3 * y.bytes() + dscores.bytes();
    return 2 * (used_ - Multiplier::kWorkspaceBytes) + twice;
  }

  HeadParts x{}, dx{};
  Matrices y{};  // In the backward pass it holds dy.
  Matrices scores{}, weights{}, dweights{}, dscores{};

 private:
  Matrices take(DType dtype, int64_t columns) {
    const Matrices matrices{start_ ? start_ + used_ : nullptr, dtype, heads_.count(), heads_.tokens(), columns};
    used_ += matrices.bytes();
    return matrices;
  }
  HeadParts take_parts() {
    const auto part = [&] { return take(heads_.dtype, heads_.size()); };
    return {part(), part(), part()};
  }

  Heads heads_;
  std::byte* start_;
  int64_t used_ = Multiplier::kWorkspaceBytes;  // cuBLASLt's work space comes first.
};

Task bind_attention(const Attention& op, const Heads& heads, const AttentionScratch& m, const Multiplier& product,
                    const Operands& io) {
  return in_sequence({
      std::bind_front(split_heads, heads, HeadParts::kCount, io[op.kX], m.x.queries.data),
      product.bind(m.x.queries, m.x.keys.transposed(), m.scores, op.shape.scale()),
      std::bind_front(write_weights, heads, m.scores.data, m.weights.data),
      product.bind(m.weights, m.x.values, m.y),
      std::bind_front(join_heads, heads, 1, m.y.data, io[op.kY]),
  });
}

Task bind_attention(const AttentionGrad& op, const Heads& heads, const AttentionScratch& m, const Multiplier& product,
                    const Operands& io) {
  const float scale = op.shape.scale();
  return in_sequence({
      std::bind_front(split_heads, heads, HeadParts::kCount, io[op.kX], m.x.queries.data),
      std::bind_front(split_heads, heads, 1, io[op.kDy], m.y.data),
      product.bind(m.x.queries, m.x.keys.transposed(), m.scores, scale),
      product.bind(m.y, m.x.values.transposed(), m.dweights),
      std::bind_front(write_weights_and_gradient, heads, m.scores.data, m.dweights.data, m.weights.data,
                      m.dscores.data),
      product.bind(m.dscores, m.x.keys, m.dx.queries, scale),
      product.bind(m.dscores.transposed(), m.x.queries, m.dx.keys, scale),
      product.bind(m.weights.transposed(), m.y, m.dx.values),
      std::bind_front(join_heads, heads, HeadParts::kCount, m.dx.queries.data, io[op.kDx]),
  });
}

template <class O>
Kernel cublaslt_kernel(const O& op, const OpSignature& signature, const Library& library) {
  constexpr bool kHasGradients = std::is_same_v<O, AttentionGrad>;
  const Heads heads{op.shape, signature[op.kX].dtype};
  const auto bind = [=](const Operands& io) {
    return bind_attention(op, heads, {heads, kHasGradients, io.scratch}, {library.cublaslt, library.tf32, io.scratch},
                          io);
  };
  const AttentionScratch scratch(heads, kHasGradients);
  return {.name = "cuBLASLt", .scratch_bytes = scratch.bytes(), .bind = bind, .extra_bytes = scratch.moved_bytes()};
}

template <class O>
Kernel fused_kernel(const O& op, const OpSignature& signature, const FusedAttention& fused) {
  Kernel kernel{.name = "CUDA, fused"};
  kernel.bind = [=](const Operands& io) -> Task { return [=](Stream& stream) { fused.run(op, io, stream); }; };
  if constexpr (std::is_same_v<O, AttentionGrad>) {
    kernel.scratch_bytes = fused.gradient_scratch_bytes();
    kernel.extra_bytes = signature[op.kX].bytes() + signature[op.kDy].bytes();  // Each of its two kernels reads both.
  }
  return kernel;
}

// Ours is never the default, as the tuner must have another result to compare it with.
template <class O>
std::vector<Candidate> attention_candidates(const O& op, const OpSignature& signature, const Library& library) {
  if (!library.cublaslt) return {};
  std::vector<Candidate> all{candidate_of(cublaslt_kernel(op, signature, library))};
  const FusedAttention fused{op.shape, signature[op.kX].dtype, library.most_shared_bytes};
  if (fused.is_possible()) all.push_back(candidate_of(fused_kernel(op, signature, fused)));
  return all;
}

}  // namespace

std::vector<Candidate> candidates_for(const Attention& op, const OpSignature& signature, const Library& library) {
  return attention_candidates(op, signature, library);
}

std::vector<Candidate> candidates_for(const AttentionGrad& op, const OpSignature& signature, const Library& library) {
  return attention_candidates(op, signature, library);
}

}  // namespace cnnbench::cuda
