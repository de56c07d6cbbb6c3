#include "backend/cpu/conv/candidates.h"

#include <fmt/format.h>

#include "backend/cpu/conv/engine.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/normalization.h"

namespace cnnbench::cpu {
namespace {

std::string name_of(Method method) {
  return fmt::format("{} {}", kKernelName, method == Method::kWinograd ? "Winograd" : "direct");
}

// Returns x as a Source that applies the op's batch norm. It fills `scale`, which the result refers to.
template <class O>
Source normalised(const O& op, const InputNorm& input, DType dtype, const Operands& io, float* scale) {
  const Norm norm = norm_of(op, io, input.epsilon);
  write_scale(norm, op.shape.inputs, scale);
  return {io[op.kX], dtype, norm.mean, scale, norm.beta, clamp_of(input.activation)};
}

// Runs a forward pass or an input's gradient. Both have the filter as their second input.
class Convolver {
 public:
  Convolver(const OpSignature& signature, const std::vector<Pass>& passes, Method method)
      : dtype_(signature.inputs.front().dtype) {
    for (const Pass& pass : passes) plans_.emplace_back(Products(pass, method), panel_width(), thread_count());
  }

  // Returns a kernel whose task calls run(*this, operands).
  template <class Run>
  Kernel kernel(const Run& run) const {
    int64_t words = 0;
    for (const ForwardTiling& plan : plans_) words = std::max(words, plan.threads() * plan.thread_words());
    return {.name = name_of(plans_[0].method),
            .scratch_bytes = totals_bytes() + (scale_words() + words) * int64_t{sizeof(float)},
            .input_layouts = {{Convolution::kFilter, packed_filter()}},
            .bind = [*this, run](const Operands& io) -> Task { return [*this, run, io](Stream&) { run(*this, io); }; },
            .uses_winograd = plans_[0].method == Method::kWinograd};
  }

  DType dtype() const { return dtype_; }
  Source plain_source(const Operands& io) const { return {io.inputs.front(), dtype_}; }
  // The scratch space starts with these two. The scale is for the channels of the source.
  ChannelScratch totals(const Operands& io) const { return {plans_[0].pass.outputs, io.scratch}; }
  float* scale(const Operands& io) const {
    return reinterpret_cast<float*>(static_cast<std::byte*>(io.scratch) + totals_bytes());
  }

  void run(const Operands& io, const Source& source, Epilogue epilogue) const {
    epilogue.dtype = dtype_;
    epilogue.totals = totals(io);
    if (epilogue.kind != Epilogue::Kind::kActivate) epilogue.totals.clear();
    const auto* filter = io.get<float>(Convolution::kFilter);
    for (const ForwardTiling& plan : plans_) {
      convolve(plan, source, filter, epilogue, scale(io) + scale_words());
      filter += plan.filter_words();
    }
  }

 private:
  int64_t totals_bytes() const { return ChannelScratch::bytes(plans_[0].pass.outputs); }
  int64_t scale_words() const { return round_up(plans_[0].windows.channels, kLineWords); }

  Layout packed_filter() const {
    const auto bind = [plans = plans_](const Operands& io) -> Task {
      return [plans, io](Stream&) {
        auto* packed = io.get<float>(Cast::kY);
        for (const ForwardTiling& plan : plans) {
          pack_filter(plan, io.get<float>(Cast::kX), packed);
          packed += plan.filter_words();
        }
      };
    };
    int64_t words = 0;
    for (const ForwardTiling& plan : plans_) words += plan.filter_words();
    const ForwardTiling& first = plans_[0];
    return {fmt::format("panels {} {} {}", static_cast<int>(first.method), first.pass.backward, plans_.size()),
            words * int64_t{sizeof(float)},
            std::make_shared<const Kernel>(Kernel{.name = name_of(first.method), .bind = bind})};
  }

  DType dtype_;
  std::vector<ForwardTiling> plans_;
};

Kernel convolution_kernel(const Convolution& op, const OpSignature& signature, Method method) {
  const Clamp clamp = clamp_of(op.activation);
  return Convolver(signature, {forward_pass(op.shape)}, method).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, c.plain_source(io), {.result = io[op.kY], .clamp = clamp, .bias = io.find<float>(op.kBias)});
  });
}

Kernel convolution_kernel(const FusedConvolution& op, const OpSignature& signature, Method method) {
  const double rows = signature[op.kY].rows();
  return Convolver(signature, {forward_pass(op.shape)}, method).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, op.norm ? normalised(op, *op.norm, c.dtype(), io, c.scale(io)) : c.plain_source(io),
          {.kind = Epilogue::Kind::kStatistics, .result = io[op.kY]});
    c.totals(io).for_each_total([&](int64_t channel, double sum, double squares) {
      const double mean = sum / rows;
      io.get<float>(op.kMeanOfY)[channel] = mean;
      io.get<float>(op.kVarianceOfY)[channel] = std::max(squares / rows - mean * mean, 0.0);
    });
  });
}

Kernel convolution_kernel(const ConvolutionGradInput& op, const OpSignature& signature, Method method) {
  return Convolver(signature, backward_passes(op.shape), method).kernel([op](const Convolver& c, const Operands& io) {
    c.run(io, c.plain_source(io), {.result = io[op.kDx]});
  });
}

Kernel convolution_kernel(const MaskedGradInput& op, const OpSignature& signature, Method method) {
  const Clamp clamp = clamp_of(op.activation);
  return Convolver(signature, backward_passes(op.shape), method).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, c.plain_source(io),
          {.kind = Epilogue::Kind::kGradient, .result = io[op.kDx], .clamp = clamp, .y = io[op.kX]});
    c.totals(io).for_each_total([&](int64_t channel, double sum, double) { io.get<float>(op.kDbias)[channel] = sum; });
  });
}

// The convolution does the first pass of the batch norm's gradient, and writes dz where the second pass reads it.
Kernel convolution_kernel(const FusedGradInput& op, const OpSignature& signature, Method method) {
  const TensorType& x = signature[op.kX];
  return Convolver(signature, backward_passes(op.shape), method).kernel([=](const Convolver& c, const Operands& io) {
    void* dz = io[op.residual ? op.kDresidual : op.kDx];
    c.run(io, c.plain_source(io),
          {.kind = Epilogue::Kind::kGradient,
           .result = dz,
           .clamp = clamp_of(op.norm.activation),
           .addend = io.find<void>(op.kAddend),
           .y = io.find<void>(op.kY),
           .x = normalised(op, op.norm, c.dtype(), io, c.totals(io).shared(0))});
    finish_batch_norm_grad(op.norm_gradient(), x,
                           {norm_of(op, io, op.norm.epsilon), io[op.kX], dz, io[op.kDx], io.get<float>(op.kDgamma),
                            io.get<float>(op.kDbeta), io.scratch});
  });
}

template <class O>
  requires std::is_same_v<O, ConvolutionGradFilter> || std::is_same_v<O, FusedGradFilter>
Kernel convolution_kernel(const O& op, const OpSignature& signature, Method method) {
  const FilterGradientTiling plan(Products(forward_pass(op.shape), method), panel_width(), thread_count());
  const int64_t scale_words = round_up(op.shape.inputs, kLineWords);
  const auto bind = [=, dtype = signature[op.kX].dtype](const Operands& io) -> Task {
    return [=](Stream&) {
      auto* scale = static_cast<float*>(io.scratch);
      Source x{io[op.kX], dtype};
      if constexpr (std::is_same_v<O, FusedGradFilter>) x = normalised(op, op.norm, dtype, io, scale);
      compute_filter_gradient(plan, x, {io[op.kDy], dtype}, io.get<float>(op.kDfilter), scale + scale_words);
    };
  };
  return {.name = name_of(method),
          .scratch_bytes = (scale_words + plan.scratch_words()) * int64_t{sizeof(float)},
          .bind = bind,
          .uses_winograd = method == Method::kWinograd};
}

template <class O>
std::vector<Method> methods_for(const O& op, DType dtype) {
  // A dense layer treats its whole input as the channels of one pixel, but fused work is done per channel.
  constexpr bool kIsPlain = std::is_same_v<O, Convolution> || std::is_same_v<O, ConvolutionGradInput> ||
                            std::is_same_v<O, ConvolutionGradFilter>;
  if (op.shape.groups != 1 || (!kIsPlain && op.shape.dense && op.shape.window.taps() > 1)) return {};
  std::vector methods{dtype == DType::kBF16 && can_multiply_pairs() ? Method::kPairs : Method::kDirect};
  if (suits_winograd(op.shape)) methods.push_back(Method::kWinograd);
  return methods;
}

}  // namespace

std::vector<Candidate> convolution_candidates(const OpSignature& signature) {
  std::vector<Candidate> candidates;
  std::visit(
      [&]<class O>(const O& op) {
        if constexpr (requires { convolution_kernel(op, signature, Method()); }) {
          for (const Method method : methods_for(op, signature.inputs.front().dtype))
            candidates.push_back({name_of(method), [=] { return convolution_kernel(op, signature, method); }});
        }
      },
      signature.op);
  return candidates;
}

}  // namespace cnnbench::cpu
