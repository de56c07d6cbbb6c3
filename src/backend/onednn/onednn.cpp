#include "backend/onednn/onednn.h"

#include <utility>

#include <fmt/format.h>

#include "backend/onednn/primitive.h"

// The unfused ops around the convolutions. They serve --kernels=library.
namespace cnnbench::onednn {
namespace {

using dnnl::algorithm;
constexpr auto kTraining = dnnl::prop_kind::forward_training;

std::vector<Candidate> only(const Region& region, std::function<Primitive(Type)> describe) {
  return {candidate("oneDNN", region.inputs[0].dtype, std::move(describe))};
}

dnnl::eltwise_forward::primitive_desc eltwise(Activation activation, const Desc& x) {
  const bool relu = activation == Activation::kRelu;
  return {engine(),
          kTraining,
          relu ? algorithm::eltwise_relu_use_dst_for_bwd : algorithm::eltwise_clip_v2_use_dst_for_bwd,
          x,
          x,
          0,
          relu ? 0 : Clamp(activation).high,
          planned_scratch(),
          kAllowEmpty};
}

std::vector<Candidate> candidates_for(const Activate& op, const Region& region) {
  return only(region, [op, x = region.inputs[0]](Type type) -> Primitive {
    return {eltwise(op.activation, activation_desc(x.shape, type)),
            {{0, DNNL_ARG_SRC, activation_desc(x)}},
            {{0, DNNL_ARG_DST, activation_desc(x)}}};
  });
}

std::vector<Candidate> candidates_for(const ActivateGrad& op, const Region& region) {
  return only(region, [op, dy = region.inputs[0]](Type type) -> Primitive {
    const Desc desc = activation_desc(dy.shape, type);
    const auto forward = eltwise(op.activation, desc);
    if (!forward) return {};
    return {dnnl::eltwise_backward::primitive_desc(engine(), forward.get_algorithm(), desc, desc, desc, 0,
                                                   forward.get_beta(), forward, planned_scratch(), kAllowEmpty),
            {{0, DNNL_ARG_DIFF_DST, activation_desc(dy)}, {1, DNNL_ARG_DST, activation_desc(dy)}},
            {{0, DNNL_ARG_DIFF_SRC, activation_desc(dy)}}};
  });
}

std::vector<Candidate> addition(const Region& region, const TensorType& second) {
  return only(region, [x = region.inputs[0], second](Type type) -> Primitive {
    const Desc desc = activation_desc(x.shape, type);
    const Desc other = activation_desc(second.shape, second.dtype == DType::kF32 ? Type::f32 : type);
    return {dnnl::binary::primitive_desc(engine(), algorithm::binary_add, desc, other, desc, planned_scratch(),
                                         kAllowEmpty),
            {{0, DNNL_ARG_SRC_0, activation_desc(x)}, {1, DNNL_ARG_SRC_1, activation_desc(second)}},
            {{0, DNNL_ARG_DST, activation_desc(x)}}};
  });
}

std::vector<Candidate> candidates_for(const Add& op, const Region& region) {
  if (op.activation != Activation::kNone) return {};
  return addition(region, region.inputs[1]);
}

std::vector<Candidate> candidates_for(const BiasAdd& /*op*/, const Region& region) {
  return addition(region, {DType::kF32, {1, 1, 1, region.inputs[1].channels()}});
}

constexpr auto kScaleAndShift = static_cast<dnnl::normalization_flags>(dnnl_use_scale | dnnl_use_shift);

dnnl::batch_normalization_forward::primitive_desc normalization(float epsilon, const Desc& x) {
  return {engine(), kTraining, x, x, epsilon, kScaleAndShift, planned_scratch(), kAllowEmpty};
}

std::vector<Candidate> candidates_for(const BatchNorm& op, const Region& region) {
  if (op.residual || op.activation != Activation::kNone) return {};
  return only(region, [op, x = region.inputs[0]](Type type) -> Primitive {
    const Desc plain = activation_desc(x);
    const Desc vector = vector_desc(x.channels());
    return {normalization(op.epsilon, activation_desc(x.shape, type)),
            {{0, DNNL_ARG_SRC, plain}, {1, DNNL_ARG_SCALE, vector}, {2, DNNL_ARG_SHIFT, vector}},
            {{0, DNNL_ARG_DST, plain}, {1, DNNL_ARG_MEAN, vector}, {2, DNNL_ARG_VARIANCE, vector}}};
  });
}

std::vector<Candidate> candidates_for(const BatchNormInference& op, const Region& region) {
  if (op.activation != Activation::kNone || op.residual) return {};
  return only(region, [op, x = region.inputs[0]](Type type) -> Primitive {
    const Desc desc = activation_desc(x.shape, type);
    const Desc vector = vector_desc(x.channels());
    return {dnnl::batch_normalization_forward::primitive_desc(
                engine(), dnnl::prop_kind::forward_inference, desc, desc, op.epsilon,
                kScaleAndShift | dnnl::normalization_flags::use_global_stats, planned_scratch(), kAllowEmpty),
            {{0, DNNL_ARG_SRC, activation_desc(x)},
             {1, DNNL_ARG_SCALE, vector},
             {2, DNNL_ARG_SHIFT, vector},
             {3, DNNL_ARG_MEAN, vector},
             {4, DNNL_ARG_VARIANCE, vector}},
            {{0, DNNL_ARG_DST, activation_desc(x)}}};
  });
}

std::vector<Candidate> candidates_for(const BatchNormGrad& op, const Region& region) {
  if (op.residual || op.activation != Activation::kNone) return {};
  return only(region, [op, x = region.inputs[1]](Type type) -> Primitive {
    const Desc desc = activation_desc(x.shape, type);
    const Desc plain = activation_desc(x);
    const Desc vector = vector_desc(x.channels());
    const auto forward = normalization(op.epsilon, desc);
    if (!forward) return {};
    return {dnnl::batch_normalization_backward::primitive_desc(engine(), dnnl::prop_kind::backward, desc, desc, desc,
                                                               op.epsilon, kScaleAndShift, forward, planned_scratch(),
                                                               kAllowEmpty),
            {{0, DNNL_ARG_DIFF_DST, plain},
             {1, DNNL_ARG_SRC, plain},
             {2, DNNL_ARG_SCALE, vector},
             {4, DNNL_ARG_MEAN, vector},
             {5, DNNL_ARG_VARIANCE, vector}},
            {{0, DNNL_ARG_DIFF_SRC, plain}, {1, DNNL_ARG_DIFF_SCALE, vector}, {2, DNNL_ARG_DIFF_SHIFT, vector}}};
  });
}

// Either pass of either pooling. oneDNN's work space for maxima serves as the op's `winners`.
std::vector<Candidate> pooling(const Region& region, const Window& window, algorithm kind, bool backward) {
  const TensorType& x = backward ? region.outputs[0] : region.inputs[0];
  const TensorType& y = backward ? region.inputs[0] : region.outputs[0];
  return only(region, [=, dims = WindowDims(window)](Type type) -> Primitive {
    const Desc source = activation_desc(x.shape, type);
    const Desc result = activation_desc(y.shape, type);
    const Dims undilated{0, 0};
    const dnnl::pooling_forward::primitive_desc forward(engine(), kTraining, kind, source, result, dims.strides,
                                                        dims.size, undilated, dims.before, dims.after,
                                                        planned_scratch(), kAllowEmpty);
    if (!forward) return {};
    // A GPU's has wider elements, which are then converted.
    const bool fits = std::cmp_less_equal(forward.workspace_desc().get_size(), y.elements());
    if (!fits && !device().is_gpu()) return {};
    const Desc winners = fits ? forward.workspace_desc() : activation_desc(y.shape, Type::u8);
    Primitive primitive{forward, {{0, DNNL_ARG_SRC, activation_desc(x)}}, {{0, DNNL_ARG_DST, activation_desc(y)}}};
    if (backward) {
      primitive = {
          dnnl::pooling_backward::primitive_desc(engine(), kind, source, result, dims.strides, dims.size, undilated,
                                                 dims.before, dims.after, forward, planned_scratch(), kAllowEmpty),
          {{0, DNNL_ARG_DIFF_DST, activation_desc(y)}},
          {{0, DNNL_ARG_DIFF_SRC, activation_desc(x)}}};
    }
    if (kind == algorithm::pooling_max) {
      (backward ? primitive.inputs : primitive.outputs).push_back({1, DNNL_ARG_WORKSPACE, winners});
    }
    return primitive;
  });
}

std::vector<Candidate> candidates_for(const MaxPool& op, const Region& region) {
  return pooling(region, op.window, algorithm::pooling_max, false);
}

std::vector<Candidate> candidates_for(const MaxPoolGrad& op, const Region& region) {
  return pooling(region, op.window, algorithm::pooling_max, true);
}

std::vector<Candidate> candidates_for(const AveragePool& op, const Region& region) {
  return pooling(region, op.window, algorithm::pooling_avg_exclude_padding, false);
}

std::vector<Candidate> candidates_for(const AveragePoolGrad& op, const Region& region) {
  return pooling(region, op.window, algorithm::pooling_avg_exclude_padding, true);
}

}  // namespace

std::vector<Candidate> candidates(const Region& region) {
  return std::visit(
      [&](const auto& op) -> std::vector<Candidate> {
        if constexpr (requires { candidates_for(op, region); }) return candidates_for(op, region);
        return {};
      },
      region.op);
}

static bool has(dnnl_cpu_isa_t sets) { return (dnnl_get_effective_cpu_isa() & sets) == sets; }

bool uses_avx512() { return has(dnnl_cpu_isa_avx512_core); }

bool uses_amx() { return has(dnnl_cpu_isa_avx512_core_amx); }

bool has_arithmetic_for(DType dtype) {
  if (device().is_gpu()) return true;
  if (dtype == DType::kBF16) return has(dnnl_cpu_isa_avx512_core_bf16);
  if (dtype == DType::kF16) return has(dnnl_cpu_isa_avx512_core_amx_fp16) || has(dnnl_cpu_isa_avx10_2_amx_2);
  return true;
}

std::string version() {
  return fmt::format("{}.{}.{}", dnnl::version()->major, dnnl::version()->minor, dnnl::version()->patch);
}

std::string instruction_sets() { return fmt::format("{:#x}", static_cast<int>(dnnl_get_effective_cpu_isa())); }

}  // namespace cnnbench::onednn
