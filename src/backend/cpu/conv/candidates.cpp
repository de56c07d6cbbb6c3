#include "backend/cpu/conv/candidates.h"

#include "backend/cpu/conv/convolver.h"
#include "backend/cpu/kernels/normalization.h"

namespace cnnbench::cpu {
namespace {

// What a kernel is made for. In a GradientOnLoad, the functions below get the inner op, and `pending` is its epsilon.
struct Request {
  DType dtype() const { return signature.inputs.front().dtype; }
  Convolver convolver(const ConvolutionShape& shape, Convolver::Direction direction, bool gives_dfilter = false) const {
    return {dtype(), shape, direction, method, gives_dfilter};
  }

  // Returns x as a Source that applies the op's batch norm. It fills `scale`, which the result refers to.
  template <class O>
  Source normalised(const O& op, const InputNorm& input, const Operands& io, float* scale) const {
    const Norm norm = norm_of(op, io, input.epsilon);
    write_scale(norm, op.shape.inputs, scale);
    return {io[op.kX], dtype(), norm.mean, scale, norm.beta, input.activation};
  }

  // Returns dy as a Source. It may fill source_words() of `scratch`, which the result refers to.
  template <class O>
  Source gradient(const O& op, const Operands& io, float* scratch) const {
    if (!pending) return {io[op.kDy], dtype()};
    using Outer = GradientOnLoad;
    const auto own = [&](In input) { return io.get<float>(In{io.inputs.size() - Outer::kOwnInputs + input.index}); };
    const int64_t channels = op.shape.outputs;
    const double rows = op.shape.window.output_pixels();
    const float *gamma = own(Outer::kGamma), *variance = own(Outer::kVariance), *dgamma = own(Outer::kDgamma),
                *dbeta = own(Outer::kDbeta);
    float *scale = scratch, *shift = scale + round_up(channels, kLineWords),
          *slope = shift + round_up(channels, kLineWords);
    for (int64_t c = 0; c < channels; ++c) {
      const float inverse = inverse_deviation(variance[c], *pending);
      scale[c] = gamma[c] * inverse;
      shift[c] = -scale[c] * dbeta[c] / rows;
      slope[c] = scale[c] * inverse * dgamma[c] / rows;
    }
    return {.data = io[op.kDy],
            .dtype = dtype(),
            .mean = own(Outer::kMean),
            .scale = scale,
            .beta = shift,
            .x = own(Outer::kX),
            .slope = slope};
  }

  OpSignature signature;
  Method method;
  std::optional<float> pending;
};

Kernel convolution_kernel(const Convolution& op, const Request& r) {
  return r.convolver(op.shape, Convolver::kForward).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, {io[op.kX], r.dtype()},
          {.result = io[op.kY], .activation = op.activation, .bias = io.find<float>(op.kBias)});
  });
}

Kernel convolution_kernel(const ResidualConvolution& op, const Request& r) {
  return r.convolver(op.shape, Convolver::kForward).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, {io[op.kX], r.dtype()},
          {.result = io[op.kY],
           .activation = op.activation,
           .bias = io.get<float>(op.kBias),
           .addend = io[op.kResidual]});
  });
}

Kernel gated_kernel(const GatedConvolution& op) {
  const Convolver convolver(DType::kF32, op.shape, Convolver::kForward, Method::kDirect);
  return convolver.kernel([=](const Convolver& c, const Operands& io) {
    c.run(io,
          {.data = io[op.kX],
           .gates = io.get<float>(op.kGates),
           .picture_pixels = op.shape.window.output_pixels() / op.shape.window.batch},
          {.result = io[op.kY],
           .activation = op.activation,
           .bias = io.get<float>(op.kBias),
           .addend = op.residual ? io[op.kResidual] : nullptr});
  });
}

Kernel expanding_kernel(const ExpandedDepthwise& op) {
  const ForwardTiling first(Products(forward_pass(op.expansion.shape), Method::kDirect), panel_width(), thread_count());
  const Convolver second(DType::kF32, op.depthwise.shape, Convolver::kForward, Method::kGrouped);
  Kernel kernel = second.kernel([=](const Convolver& c, const Operands& io) {
    const Expansion expansion{first, io.get<float>(op.kExpansionFilter), io.get<float>(op.kExpansionBias)};
    c.run(io, {.data = io[op.kX], .activation = op.expansion.activation, .expansion = &expansion},
          {.result = io[op.kY], .activation = op.depthwise.activation, .bias = io.get<float>(op.kBias)});
  });
  kernel.input_layouts[op.kExpansionFilter] =
      Convolver(DType::kF32, op.expansion.shape, Convolver::kForward, Method::kDirect).packed_filter();
  return kernel;
}

Kernel convolution_kernel(const FusedConvolution& op, const Request& r) {
  const double rows = op.shape.window.output_pixels();
  return r.convolver(op.shape, Convolver::kForward).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, op.norm ? r.normalised(op, *op.norm, io, c.source_scratch(io)) : Source{io[op.kX], r.dtype()},
          {.kind = Epilogue::Kind::kStatistics, .result = io[op.kY]});
    c.totals(io).for_each_total([&](int64_t channel, double sum, double squares) {
      const double mean = sum / rows;
      io.get<float>(op.kMeanOfY)[channel] = mean;
      io.get<float>(op.kVarianceOfY)[channel] = std::max(squares / rows - mean * mean, 0.0);
    });
  });
}

Kernel convolution_kernel(const ConvolutionGradInput& op, const Request& r) {
  return r.convolver(op.shape, Convolver::kBackward).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, r.gradient(op, io, c.source_scratch(io)), {.result = io[op.kDx]});
  });
}

Kernel convolution_kernel(const MaskedGradInput& op, const Request& r) {
  return r.convolver(op.shape, Convolver::kBackward).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, r.gradient(op, io, c.source_scratch(io)),
          {.kind = Epilogue::Kind::kGradient, .result = io[op.kDx], .activation = op.activation, .y = io[op.kX]});
    c.totals(io).for_each_total([&](int64_t channel, double sum, double) { io.get<float>(op.kDbias)[channel] = sum; });
  });
}

// The convolution does the first pass of the batch norm's gradient, and writes dz where the second pass reads it.
Kernel convolution_kernel(const FusedGradInput& op, const Request& r) {
  return r.convolver(op.shape, Convolver::kBackward, op.gives_dfilter)
      .kernel([=](const Convolver& c, const Operands& io) {
        void* dz = io[op.norm_gradient().gives_dresidual() ? op.kDresidual : op.kDx];
        c.run(io, r.gradient(op, io, c.source_scratch(io)),
              {.kind = Epilogue::Kind::kGradient,
               .result = dz,
               .activation = op.norm.activation,
               .addend = op.summed ? io[op.kAddend] : nullptr,
               .y = op.residual ? io[op.kY] : nullptr,
               .x = r.normalised(op, op.norm, io, c.totals(io).shared(0))},
              op.gives_dfilter ? io.get<float>(op.kDfilter) : nullptr);
        finish_batch_norm_grad(op.norm_gradient(), r.signature[op.kX],
                               second_pass_of(op, op.norm.epsilon, r.signature, io, dz));
      });
}

template <class O>
  requires std::is_same_v<O, ConvolutionGradFilter> || std::is_same_v<O, FusedGradFilter>
Kernel convolution_kernel(const O& op, const Request& r) {
  const int64_t x_words = source_words(op.shape.inputs), both_words = x_words + source_words(op.shape.outputs);
  const auto kernel = [&](int64_t work_words, const auto& compute) -> Kernel {
    const auto bind = [=](const Operands& io) -> Task {
      return [=](Stream&) {
        auto* scratch = static_cast<float*>(io.scratch);
        Source x{io[op.kX], r.dtype()};
        if constexpr (std::is_same_v<O, FusedGradFilter>) x = r.normalised(op, op.norm, io, scratch);
        compute(x, r.gradient(op, io, scratch + x_words), io.get<float>(op.kDfilter), scratch + both_words);
      };
    };
    return {.name = name_of(r.method),
            .scratch_bytes = (both_words + work_words) * int64_t{sizeof(float)},
            .bind = bind,
            .uses_winograd = r.method == Method::kWinograd};
  };
  if (r.method == Method::kGrouped) {
    const GroupedTiling plan(op.shape, true, panel_width(), vector_width(), thread_count());
    return kernel(plan.scratch_words(true), [plan](const Source& x, const Source& dy, float* dfilter, float* work) {
      convolve(plan, dy, nullptr, {.result = nullptr, .dtype = x.dtype, .x = x}, work, dfilter);
    });
  }
  const FilterGradientTiling plan(Products(forward_pass(op.shape), r.method), panel_width(), thread_count());
  return kernel(plan.scratch_words(), [plan](const Source& x, const Source& dy, float* dfilter, float* work) {
    compute_filter_gradient(plan, x, dy, dfilter, work);
  });
}

template <class O>
std::vector<Method> methods_for(const O& op, DType dtype, bool is_pending) {
  if (op.shape.groups != 1) return {Method::kGrouped};
  if constexpr (std::is_same_v<O, FusedGradInput>) {
    if (op.gives_dfilter) return {};
  }
  // A dense layer treats its whole input as the channels of one pixel, but fused work is done per channel.
  constexpr bool kIsPlain = std::is_same_v<O, Convolution> || std::is_same_v<O, ConvolutionGradInput> ||
                            std::is_same_v<O, ConvolutionGradFilter>;
  if (!kIsPlain && op.shape.dense && op.shape.window.taps() > 1) return {};
  // With more work for each element of dy, saving a pass over it gains too little to be worth the tuner's time.
  constexpr int64_t kMostFanIn = 160;
  if (is_pending && op.shape.fan_in() > kMostFanIn) return {};
  std::vector methods{dtype == DType::kBF16 && can_multiply_pairs() ? Method::kPairs : Method::kDirect};
  const std::vector<Pass> passes =
      requires { op.kDx; } ? backward_passes(op.shape) : std::vector{forward_pass(op.shape)};
  // Strassen's method computes in fp32. It saves too little to beat bf16, or Winograd's at a stride of 1.
  const Window& window = op.shape.window;
  const bool suits_tiles = window.rows.stride == 1 && window.taps() > 1;
  if (methods[0] == Method::kDirect && !suits_tiles && pays_off(Method::kStrassen, passes))
    methods.push_back(Method::kStrassen);
  if (pays_off(Method::kWinograd, passes)) methods.push_back(Method::kWinograd);
  return methods;
}

template <class O>
std::vector<Candidate> list_candidates(const O& op, const OpSignature& signature, std::optional<float> pending = {}) {
  std::vector<Candidate> candidates;
  if constexpr (std::is_same_v<O, GradientOnLoad>) {
    return std::visit([&](const auto& inner) { return list_candidates(inner, signature, op.epsilon); }, op.inner);
  } else if constexpr (std::is_same_v<O, ExpandedDepthwise>) {
    if (signature[op.kX].dtype == DType::kF32)
      candidates.push_back({name_of(Method::kGrouped), [=] { return expanding_kernel(op); }});
  } else if constexpr (std::is_same_v<O, GatedConvolution>) {
    if (signature[op.kX].dtype == DType::kF32)
      candidates.push_back({name_of(Method::kDirect), [=] { return gated_kernel(op); }});
  } else if constexpr (requires { convolution_kernel(op, std::declval<Request>()); }) {
    for (const Method method : methods_for(op, signature.inputs.front().dtype, pending.has_value()))
      candidates.push_back({name_of(method), [=] { return convolution_kernel(op, {signature, method, pending}); }});
  }
  return candidates;
}

}  // namespace

std::vector<Candidate> convolution_candidates(const OpSignature& signature) {
  return std::visit([&](const auto& op) { return list_candidates(op, signature); }, signature.op);
}

}  // namespace cnnbench::cpu
