#include "backend/cuda/kernels/batch_norm.h"

// The end of a residual block, and its gradient. The shortcut may be a projection with a batch norm of its own.
namespace cnnbench::cuda {
namespace {

// x, residual -> y, and its mask if `mask` is not null
struct EndBlock {
  static constexpr int kInputs = 2, kSums = 0;
  static constexpr bool kWrites = true, kNeedsWidePacks = true, kWritesMask = true;
  struct Channel {
    Affine main;
    Affine shortcut;
  };

  DEVICE Channel channel(int c) const {
    return {Affine::of(norm, c), projects ? Affine::of(shortcut, c) : Affine{0, 1, 0}};
  }
  DEVICE float operator()(const Channel& c, const float* in, float* /*sums*/) const {
    return Clamp{0}(c.main(in[0]) + c.shortcut(in[1]));
  }

  Norm norm;
  bool projects;
  Norm shortcut;
  uint8_t* mask;
};

// x, dy[, a second dy][, the shortcut's x], y or its mask -> dz, the gradient before the activation, and its sums
template <bool kSummed, bool kProjects, bool kMasked>
struct SumResidualGradients {
  static constexpr int kInputs = 2 + kSummed + kProjects + !kMasked, kSums = 2 + kProjects;
  static constexpr bool kWrites = true, kNeedsWidePacks = kMasked || kProjects, kReadsMask = kMasked;
  struct Means {
    float main;
    float shortcut;
  };

  DEVICE Means channel(int c) const { return {mean[c], kProjects ? shortcut_mean[c] : 0}; }
  DEVICE float operator()(const Means& means, const float* in, float* sums) const {
    const float dz = clamp.gradient(kSummed ? in[1] + in[2] : in[1], in[2 + kSummed + kProjects]);
    sums[0] += dz;
    sums[1] += dz * (in[0] - means.main);
    if constexpr (kProjects) sums[2] += dz * (in[2 + kSummed] - means.shortcut);
    return dz;
  }

  const float* mean;
  const float* shortcut_mean;
  Clamp clamp;
  const uint8_t* mask;
};

// x, the shortcut's x, dz -> the gradients of both x
struct BothInputGradients {
  static constexpr int kInputs = 3, kSums = 0;
  static constexpr bool kWrites = true, kNeedsWidePacks = true;
  struct Channel {
    InputGradient<NoActivation>::Channel main, shortcut;
  };

  DEVICE Channel channel(int c) const { return {main.channel(c), shortcut.channel(c)}; }
  DEVICE Results operator()(const Channel& c, const float* in, float* sums) const {
    const float for_main[] = {in[0], in[2]};
    return {main(c.main, for_main, sums), shortcut(c.shortcut, in + 1, sums)};
  }

  InputGradient<NoActivation> main, shortcut;
  void* second_output;
};

// The operands of a ProjectionGrad, with its own inputs apart from those of its inner op.
struct ProjectionOperands {
  ProjectionOperands(const ProjectionGrad& op, const Operands& io)
      : inner(io), own{split_off(inner.inputs, op.kOwnInputs), io.outputs} {}

  Operands inner;
  Operands own;
};

// The first pass. O is a BatchNormGrad or a MaskedNormGrad. It returns the number of partial sums.
template <bool kProjects, class O>
int64_t sum_residual_gradients(const O& op, const Call& call, const Operands* shortcut = nullptr) {
  constexpr bool kMasked = std::is_same_v<O, MaskedNormGrad>;
  const Operands& io = call.io;
  const auto sum = [&]<class Body>(Body body) {
    SweepInputs<Body> inputs{io[op.kX], io[op.kDy]};
    auto next = inputs.begin() + 2;
    if (op.summed) *next++ = io[op.kAddend];
    if (kProjects) *next++ = (*shortcut)[ProjectionGrad::kX];
    body.mean = io.get<float>(op.kMean);
    if (kProjects) body.shortcut_mean = shortcut->get<float>(ProjectionGrad::kMean);
    if constexpr (kMasked) {
      body.clamp = Clamp{0};
      body.mask = io.get<uint8_t>(op.kMask);
    } else {
      body.clamp = clamp_of(op.activation);
      *next = io[op.kY];
    }
    return sweep(call.stream, call.signature[op.kX], body, inputs, io[op.kDresidual], io.scratch);
  };
  return op.summed ? sum(SumResidualGradients<true, kProjects, kMasked>{})
                   : sum(SumResidualGradients<false, kProjects, kMasked>{});
}

template <class O>
void run_both_passes(const O& op, const Call& call) {
  const Operands& io = call.io;
  const TensorType& type = call.signature[op.kX];
  const InputGradient<Clamp> gradient = input_gradient_of(op, io, op.epsilon, type.rows(), Clamp());
  add_up_gradients(call.stream, io.scratch, sum_residual_gradients<false>(op, call), type.channels(), gradient.norm,
                   io.get<float>(op.kDgamma), io.get<float>(op.kDbeta));
  sweep(call.stream, type, gradient, {io[op.kX], io[op.kDresidual]}, io[op.kDx]);
}

// The last pass. It reads dz from the memory of the shortcut's dx.
template <class O>
void write_both_gradients(const ProjectionGrad& op, const O& inner, float inner_epsilon, const Call& call) {
  const auto [io, own] = ProjectionOperands(op, call.io);
  const TensorType& type = call.signature[op.kDx];
  const BothInputGradients body{input_gradient_of(inner, io, inner_epsilon, type.rows(), NoActivation()),
                                input_gradient_of(op, own, op.epsilon, type.rows(), NoActivation()), own[op.kDx]};
  sweep(call.stream, type, body, {io[inner.kX], own[op.kX], own[op.kDx]}, io[inner.kDx]);
}

struct StoreBothSums {
  DEVICE void operator()(int64_t c, const double* sums) const {
    dbeta[c] = shortcut_dbeta[c] = sums[0];
    dgamma[c] = sums[1] * inverse_deviation(norm, c);
    shortcut_dgamma[c] = sums[2] * inverse_deviation(shortcut, c);
  }

  Norm norm, shortcut;
  float *dgamma, *dbeta, *shortcut_dgamma, *shortcut_dbeta;
};

template <class O>
void run_projection(const ProjectionGrad& op, const O& inner, const Call& call) {
  const auto [io, own] = ProjectionOperands(op, call.io);
  const int64_t parts = sum_residual_gradients<true>(inner, call, &own);
  add_up<3>(
      call.stream, io.scratch, parts, call.signature[op.kDx].channels(),
      StoreBothSums{norm_of(inner, io, inner.epsilon), norm_of(op, own, op.epsilon), call.io.get<float>(inner.kDgamma),
                    call.io.get<float>(inner.kDbeta), call.io.get<float>(op.kDgamma), call.io.get<float>(op.kDbeta)});
  write_both_gradients(op, inner, inner.epsilon, call);
}

}  // namespace

bool supports(const ResidualNorm& op, const OpSignature& signature) { return has_wide_packs(signature[op.kX]); }

void run(const ResidualNorm& op, const Call& call) {
  const Operands& io = call.io;
  const EndBlock body{norm_of(op, io, op.epsilon), op.projects,
                      op.projects ? norm_of(ResidualNorm::Shortcut(), io, op.epsilon) : Norm{},
                      io.find<uint8_t>(op.kMask)};
  sweep(call.stream, call.signature[op.kX], body, {io[op.kX], io[op.kResidual]}, io[op.kY]);
}

void run_with_residual(const BatchNormGrad& op, const Call& call) { run_both_passes(op, call); }

int64_t scratch_bytes(const MaskedNormGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kX], 2);
}

int64_t repeated_bytes(const MaskedNormGrad& op, const OpSignature& signature) { return 2 * signature[op.kX].bytes(); }

void run(const MaskedNormGrad& op, const Call& call) { run_both_passes(op, call); }

bool supports(const ProjectionGrad& op, const OpSignature& signature) {
  return !std::holds_alternative<FusedGradInput>(op.inner) && has_wide_packs(signature[op.kDx]);
}

int64_t scratch_bytes(const ProjectionGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(signature[op.kDx], 3);
}

// It writes and reads dz, and reads both x again. After a convolution, the shortcut's sums take one more pass over dz.
int64_t repeated_bytes(const ProjectionGrad& op, const OpSignature& signature) {
  return (std::holds_alternative<FusedGradInput>(op.inner) ? 5 : 4) * signature[op.kDx].bytes();
}

void run(const ProjectionGrad& op, const Call& call) {
  const auto* masked = std::get_if<MaskedNormGrad>(&op.inner);
  masked ? run_projection(op, *masked, call) : run_projection(op, std::get<BatchNormGrad>(op.inner), call);
}

void finish_norm_gradient(const ProjectionGrad& op, const Call& call) {
  const Operands own = ProjectionOperands(op, call.io).own;
  const TensorType& type = call.signature[op.kDx];
  const Norm norm = norm_of(op, own, op.epsilon);
  const int64_t parts =
      sweep(call.stream, type, SumGradients<Clamp>{norm, Clamp()}, {own[op.kX], own[op.kDx]}, nullptr, call.io.scratch);
  add_up_gradients(call.stream, call.io.scratch, parts, type.channels(), norm, own.get<float>(op.kDgamma),
                   own.get<float>(op.kDbeta));
  const auto& inner = std::get<FusedGradInput>(op.inner);
  write_both_gradients(op, inner, inner.norm.epsilon, call);
}

}  // namespace cnnbench::cuda
