#include "backend/onednn/onednn.h"

#include <utility>

#include <fmt/format.h>

#include "backend/onednn/primitive.h"

// The unfused ops around the convolutions. They serve --kernels=library, Intel GPUs, and ops that we have no kernel
// for.
namespace cnnbench::onednn {
namespace {

using dnnl::algorithm;
constexpr auto kTraining = dnnl::prop_kind::forward_training;

std::vector<Candidate> only(const OpSignature& signature, std::function<Primitive(Type)> describe) {
  return {candidate("oneDNN", signature.inputs.front().dtype, std::move(describe))};
}

// An element-wise op needs no axes, but oneDNN's fastest kernels are for pictures.
Desc elementwise_desc(const Shape& shape, Type type) {
  return shape.size() == 4 ? activation_desc(shape, type) : plain_desc(shape, type);
}
Desc elementwise_desc(const TensorType& x) { return elementwise_desc(x.shape, type_of(x.dtype)); }

dnnl::eltwise_forward::primitive_desc eltwise(algorithm function, const Desc& x, float alpha, float beta) {
  return {engine(), kTraining, function, x, x, alpha, beta, planned_scratch(), kAllowEmpty};
}

template <class O>
std::vector<Candidate> unary(const OpSignature& signature, algorithm function, float alpha, float beta) {
  return only(signature, [=, x = signature[O::kX]](Type type) -> Primitive {
    return {eltwise(function, elementwise_desc(x.shape, type), alpha, beta),
            {{O::kX, DNNL_ARG_SRC, elementwise_desc(x)}},
            {{O::kY, DNNL_ARG_DST, elementwise_desc(x)}}};
  });
}

std::vector<Candidate> candidates_for(const Activate& op, const OpSignature& signature) {
  const Eltwise function = eltwise_of(op.activation);
  return unary<Activate>(signature, function.for_training, function.alpha, function.beta);
}

std::vector<Candidate> candidates_for(const Unary& op, const OpSignature& signature) {
  switch (op.function) {
    case Unary::Function::kLinear:
      return unary<Unary>(signature, algorithm::eltwise_linear, op.a, op.b);
    case Unary::Function::kPower:
      return unary<Unary>(signature, algorithm::eltwise_pow, 1, op.a);
    case Unary::Function::kClip:
      return unary<Unary>(signature, algorithm::eltwise_clip, op.a, op.b);
    case Unary::Function::kExp:
      return unary<Unary>(signature, algorithm::eltwise_exp, 0, 0);
    case Unary::Function::kTanh:
      return unary<Unary>(signature, algorithm::eltwise_tanh, 0, 0);
    case Unary::Function::kLog:
      break;
  }
  return unary<Unary>(signature, algorithm::eltwise_log, 0, 0);
}

std::vector<Candidate> candidates_for(const ActivateGrad& op, const OpSignature& signature) {
  return only(signature, [op, dy = signature[op.kDy]](Type type) -> Primitive {
    const Desc desc = elementwise_desc(dy.shape, type), plain = elementwise_desc(dy);
    const Eltwise function = eltwise_of(op.activation);
    const auto forward = eltwise(function.for_training, desc, function.alpha, function.beta);
    if (!forward) return {};
    const int saved = needs_of(op.activation) == GradientNeeds::kOutput ? DNNL_ARG_DST : DNNL_ARG_SRC;
    return {dnnl::eltwise_backward::primitive_desc(engine(), function.for_training, desc, desc, desc, function.alpha,
                                                   function.beta, forward, planned_scratch(), kAllowEmpty),
            {{op.kDy, DNNL_ARG_DIFF_DST, plain}, {op.kSaved, saved, plain}},
            {{op.kDx, DNNL_ARG_DIFF_SRC, plain}}};
  });
}

// Add, BiasAdd and ScaleChannels have their operands in the same order as Binary.
std::vector<Candidate> binary(const OpSignature& signature, algorithm function, const TensorType& a,
                              const TensorType& b) {
  return only(signature, [=](Type type) -> Primitive {
    const Desc desc = elementwise_desc(a.shape, type);
    const Desc other = elementwise_desc(b.shape, b.dtype == DType::kF32 ? Type::f32 : type);
    return {dnnl::binary::primitive_desc(engine(), function, desc, other, desc, planned_scratch(), kAllowEmpty),
            {{Binary::kA, DNNL_ARG_SRC_0, elementwise_desc(a)}, {Binary::kB, DNNL_ARG_SRC_1, elementwise_desc(b)}},
            {{Binary::kY, DNNL_ARG_DST, elementwise_desc(a)}}};
  });
}

std::vector<Candidate> candidates_for(const Binary& op, const OpSignature& signature) {
  constexpr std::array kAlgorithms{algorithm::binary_add, algorithm::binary_sub, algorithm::binary_mul,
                                   algorithm::binary_div, algorithm::binary_eq,  algorithm::binary_gt,
                                   algorithm::binary_max};
  return binary(signature, kAlgorithms.at(static_cast<size_t>(op.function)), signature[op.kA], signature[op.kB]);
}

std::vector<Candidate> candidates_for(const ScaleChannels& op, const OpSignature& signature) {
  const TensorType& x = signature[op.kX];
  const int64_t pictures = signature[op.kScale].rows();
  return binary(signature, algorithm::binary_mul, {x.dtype, {pictures, 1, x.rows() / pictures, x.channels()}},
                {x.dtype, {pictures, 1, 1, x.channels()}});
}

std::vector<Candidate> candidates_for(const BatchedProduct& op, const OpSignature& /*signature*/) {
  const auto desc = [&](const MatrixStack& m) {
    return Desc({op.pictures, op.heads, m.rows, m.columns}, Type::f32,
                Dims{m.picture_step, m.head_step, m.row_step, m.column_step});
  };
  Kernel kernel =
      kernel_of({dnnl::matmul::primitive_desc(engine(), desc(op.a), desc(op.b), desc(op.y), planned_scratch()),
                 {{op.kA, DNNL_ARG_SRC}, {op.kB, DNNL_ARG_WEIGHTS}},
                 {{op.kY, DNNL_ARG_DST}}});
  kernel.bind = [op, bind = kernel.bind](const Operands& io) {
    const auto start = [&](In input, const MatrixStack& m) { return static_cast<float*>(io[input]) + m.first; };
    return bind({{start(op.kA, op.a), start(op.kB, op.b)}, io.outputs, io.scratch});
  };
  return {candidate_of(kernel)};
}

std::vector<Candidate> candidates_for(const Reduce& op, const OpSignature& signature) {
  const Desc x = elementwise_desc(signature[op.kX]), y = elementwise_desc(signature[op.kY]);
  if (x == y) return {candidate_of(reorder(x, y))};  // oneDNN rejects a reduction that keeps the shape.
  const algorithm function =
      op.function == Reduce::Function::kSum ? algorithm::reduction_sum : algorithm::reduction_max;
  return {candidate_of(kernel_of({dnnl::reduction::primitive_desc(engine(), function, x, y, 0, 0, planned_scratch()),
                                  {{op.kX, DNNL_ARG_SRC}},
                                  {{op.kY, DNNL_ARG_DST}}}))};
}

std::vector<Candidate> candidates_for(const Softmax& op, const OpSignature& signature) {
  const Desc x = elementwise_desc(signature[op.kX]);
  const dnnl::softmax_forward::primitive_desc desc(engine(), dnnl::prop_kind::forward_inference,
                                                   algorithm::softmax_accurate, x, x, 1, planned_scratch());
  return {candidate_of(kernel_of({desc, {{op.kX, DNNL_ARG_SRC}}, {{op.kY, DNNL_ARG_DST}}}))};
}

std::vector<Candidate> candidates_for(const Transpose& op, const OpSignature& signature) {
  return only(signature,
              [op, y = signature[op.kY], steps = op.steps_in(signature[op.kX].shape)](Type type) -> Primitive {
                const Type stored = type_of(y.dtype);
                return {dnnl::reorder::primitive_desc(engine(), Desc(y.shape, type, steps), engine(),
                                                      plain_desc(y.shape, type), planned_scratch(), kAllowEmpty),
                        {{op.kX, DNNL_ARG_FROM, Desc(y.shape, stored, steps)}},
                        {{op.kY, DNNL_ARG_TO, plain_desc(y.shape, stored)}}};
              });
}

std::vector<Candidate> candidates_for(const Add& op, const OpSignature& signature) {
  if (op.activation != Activation::kNone) return {};
  return binary(signature, algorithm::binary_add, signature[op.kA], signature[op.kB]);
}

std::vector<Candidate> candidates_for(const BiasAdd& op, const OpSignature& signature) {
  return binary(signature, algorithm::binary_add, signature[op.kX],
                {DType::kF32, {1, 1, 1, signature[op.kBias].channels()}});
}

constexpr auto kScaleAndShift = static_cast<dnnl::normalization_flags>(dnnl_use_scale | dnnl_use_shift);

dnnl::batch_normalization_forward::primitive_desc normalization(float epsilon, const Desc& x) {
  return {engine(), kTraining, x, x, epsilon, kScaleAndShift, planned_scratch(), kAllowEmpty};
}

std::vector<Candidate> candidates_for(const BatchNorm& op, const OpSignature& signature) {
  if (op.residual || op.activation != Activation::kNone) return {};
  return only(signature, [op, x = signature[op.kX]](Type type) -> Primitive {
    const Desc plain = activation_desc(x);
    const Desc vector = vector_desc(x.channels());
    return {
        normalization(op.epsilon, activation_desc(x.shape, type)),
        {{op.kX, DNNL_ARG_SRC, plain}, {op.kGamma, DNNL_ARG_SCALE, vector}, {op.kBeta, DNNL_ARG_SHIFT, vector}},
        {{op.kY, DNNL_ARG_DST, plain}, {op.kMean, DNNL_ARG_MEAN, vector}, {op.kVariance, DNNL_ARG_VARIANCE, vector}}};
  });
}

std::vector<Candidate> candidates_for(const BatchNormInference& op, const OpSignature& signature) {
  if (op.activation != Activation::kNone || op.residual) return {};
  return only(signature, [op, x = signature[op.kX]](Type type) -> Primitive {
    const Desc desc = activation_desc(x.shape, type);
    const Desc vector = vector_desc(x.channels());
    return {dnnl::batch_normalization_forward::primitive_desc(
                engine(), dnnl::prop_kind::forward_inference, desc, desc, op.epsilon,
                kScaleAndShift | dnnl::normalization_flags::use_global_stats, planned_scratch(), kAllowEmpty),
            {{op.kX, DNNL_ARG_SRC, activation_desc(x)},
             {op.kGamma, DNNL_ARG_SCALE, vector},
             {op.kBeta, DNNL_ARG_SHIFT, vector},
             {op.kMean, DNNL_ARG_MEAN, vector},
             {op.kVariance, DNNL_ARG_VARIANCE, vector}},
            {{op.kY, DNNL_ARG_DST, activation_desc(x)}}};
  });
}

std::vector<Candidate> candidates_for(const BatchNormGrad& op, const OpSignature& signature) {
  if (op.residual || op.bypassed || op.defers || op.activation != Activation::kNone) return {};
  return only(signature, [op, x = signature[op.kX]](Type type) -> Primitive {
    const Desc desc = activation_desc(x.shape, type);
    const Desc plain = activation_desc(x);
    const Desc vector = vector_desc(x.channels());
    const auto forward = normalization(op.epsilon, desc);
    if (!forward) return {};
    return {dnnl::batch_normalization_backward::primitive_desc(engine(), dnnl::prop_kind::backward, desc, desc, desc,
                                                               op.epsilon, kScaleAndShift, forward, planned_scratch(),
                                                               kAllowEmpty),
            {{op.kDy, DNNL_ARG_DIFF_DST, plain},
             {op.kX, DNNL_ARG_SRC, plain},
             {op.kGamma, DNNL_ARG_SCALE, vector},
             {op.kMean, DNNL_ARG_MEAN, vector},
             {op.kVariance, DNNL_ARG_VARIANCE, vector}},
            {{op.kDx, DNNL_ARG_DIFF_SRC, plain},
             {op.kDgamma, DNNL_ARG_DIFF_SCALE, vector},
             {op.kDbeta, DNNL_ARG_DIFF_SHIFT, vector}}};
  });
}

// Runs either pass of either pooling, with max pooling's names. oneDNN's work space for maxima serves as kWinners.
std::vector<Candidate> pooling(const OpSignature& signature, const Window& window, algorithm kind, bool backward) {
  const TensorType& x = backward ? signature[MaxPoolGrad::kDx] : signature[MaxPool::kX];
  const TensorType& y = backward ? signature[MaxPoolGrad::kDy] : signature[MaxPool::kY];
  return only(signature, [=, dims = WindowDims(window)](Type type) -> Primitive {
    const Desc source = activation_desc(x.shape, type);
    const Desc result = activation_desc(y.shape, type);
    const Dims undilated{0, 0};
    const dnnl::pooling_forward::primitive_desc forward(engine(), kTraining, kind, source, result, dims.strides,
                                                        dims.size, undilated, dims.before, dims.after,
                                                        planned_scratch(), kAllowEmpty);
    if (!forward) return {};
    // On a GPU, the work space has wider elements, which are then converted.
    const bool fits = std::cmp_less_equal(forward.workspace_desc().get_size(), y.elements());
    if (!fits && !device().is_gpu()) return {};
    const Desc winners = fits ? forward.workspace_desc() : activation_desc(y.shape, Type::u8);
    Primitive primitive{
        forward, {{MaxPool::kX, DNNL_ARG_SRC, activation_desc(x)}}, {{MaxPool::kY, DNNL_ARG_DST, activation_desc(y)}}};
    if (backward) {
      primitive = {
          dnnl::pooling_backward::primitive_desc(engine(), kind, source, result, dims.strides, dims.size, undilated,
                                                 dims.before, dims.after, forward, planned_scratch(), kAllowEmpty),
          {{MaxPoolGrad::kDy, DNNL_ARG_DIFF_DST, activation_desc(y)}},
          {{MaxPoolGrad::kDx, DNNL_ARG_DIFF_SRC, activation_desc(x)}}};
    }
    if (kind != algorithm::pooling_max) return primitive;
    backward ? primitive.inputs.push_back({MaxPoolGrad::kWinners, DNNL_ARG_WORKSPACE, winners})
             : primitive.outputs.push_back({MaxPool::kWinners, DNNL_ARG_WORKSPACE, winners});
    return primitive;
  });
}

std::vector<Candidate> candidates_for(const MaxPool& op, const OpSignature& signature) {
  return pooling(signature, op.window, algorithm::pooling_max, false);
}

std::vector<Candidate> candidates_for(const MaxPoolGrad& op, const OpSignature& signature) {
  return pooling(signature, op.window, algorithm::pooling_max, true);
}

std::vector<Candidate> candidates_for(const AveragePool& op, const OpSignature& signature) {
  return pooling(signature, op.window, algorithm::pooling_avg_exclude_padding, false);
}

std::vector<Candidate> candidates_for(const AveragePoolGrad& op, const OpSignature& signature) {
  return pooling(signature, op.window, algorithm::pooling_avg_exclude_padding, true);
}

}  // namespace

Eltwise eltwise_of(Activation activation) {
  switch (activation) {
    case Activation::kRelu:
      return {algorithm::eltwise_relu, algorithm::eltwise_relu_use_dst_for_bwd};
    case Activation::kRelu6:
      return {algorithm::eltwise_clip, algorithm::eltwise_clip_v2_use_dst_for_bwd, 0, 6};
    case Activation::kGelu:
      return {algorithm::eltwise_gelu_erf, algorithm::eltwise_gelu_erf};
    case Activation::kSilu:
      return {algorithm::eltwise_swish, algorithm::eltwise_swish, 1};
    case Activation::kHardSwish:
      return {algorithm::eltwise_hardswish, algorithm::eltwise_hardswish, 1.0F / 6, 0.5F};
    case Activation::kSigmoid:
      return {algorithm::eltwise_logistic, algorithm::eltwise_logistic};
    case Activation::kHardSigmoid:
      return {algorithm::eltwise_hardsigmoid, algorithm::eltwise_hardsigmoid, 1.0F / 6, 0.5F};
    case Activation::kNone:
      break;
  }
  throw std::logic_error("the identity needs no primitive");
}

std::vector<Candidate> candidates(const OpSignature& signature) {
  return std::visit(
      [&](const auto& op) -> std::vector<Candidate> {
        if constexpr (requires { candidates_for(op, signature); }) return candidates_for(op, signature);
        return {};
      },
      signature.op);
}

// On other CPUs than x86, the same bits mean other instruction sets.
static bool has([[maybe_unused]] dnnl_cpu_isa_t sets) {
#if defined(__x86_64__)
  return (dnnl_get_effective_cpu_isa() & sets) == sets;
#else
  return false;
#endif
}

bool uses_avx512() { return has(dnnl_cpu_isa_avx512_core); }

bool uses_amx() { return has(dnnl_cpu_isa_avx512_core_amx); }

bool cpu_computes_in(DType dtype) {
  if (dtype == DType::kBF16) return has(dnnl_cpu_isa_avx512_core_bf16);
  if (dtype == DType::kF16) return has(dnnl_cpu_isa_avx512_core_amx_fp16) || has(dnnl_cpu_isa_avx10_2_amx_2);
  return dtype == DType::kF32 || dtype == DType::kU8;
}

bool uses_vnni() { return has(dnnl_cpu_isa_avx512_core_vnni) || has(dnnl_cpu_isa_avx2_vnni); }

std::string version() {
  return fmt::format("{}.{}.{}", dnnl::version()->major, dnnl::version()->minor, dnnl::version()->patch);
}

std::string instruction_sets() { return fmt::format("{:#x}", static_cast<int>(dnnl_get_effective_cpu_isa())); }

}  // namespace cnnbench::onednn
