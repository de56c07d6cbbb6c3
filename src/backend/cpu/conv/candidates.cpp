#include "backend/cpu/conv/candidates.h"

#include <fmt/format.h>

#include "backend/cpu/batch_norm.h"
#include "backend/cpu/conv/engine.h"
#include "backend/cpu/kernels.h"

namespace cnnbench::cpu {
namespace {

std::string name_of(Method method) {
  return fmt::format("{} {}", kKernelName, method == Method::kWinograd ? "Winograd" : "direct");
}

// The batch norm whose gamma, beta, mean and variance are the inputs from `first` on.
struct NormInputs {
  // Fills `scale`, which the result refers to.
  Source of(const void* x, const Operands& io, float* scale) const {
    write_scale(io.input<float>(first), io.input<float>(first + 3), norm.epsilon, type.channels(), scale);
    return {x, type.dtype, io.input<float>(first + 2), scale, io.input<float>(first + 1), Clamp(norm.activation)};
  }

  InputNorm norm;
  TensorType type;
  int first;
};

// The passes that take input 0 and the filter, which is input 1, to a result.
class Convolver {
 public:
  Convolver(const Region& region, const std::vector<Pass>& passes, Method method) : dtype_(region.inputs[0].dtype) {
    for (const Pass& pass : passes) plans_.emplace_back(Products(pass, method), panel_width(), thread_count());
  }

  // With run(*this, operands) for its task.
  template <class Run>
  Kernel kernel(const Run& run) const {
    int64_t words = 0;
    for (const Convolving& plan : plans_) words = std::max(words, plan.threads() * plan.thread_words());
    return {.name = name_of(plans_[0].method),
            .scratch_bytes = totals_bytes() + (scale_words() + words) * int64_t{sizeof(float)},
            .input_layouts = {{1, packed_filter()}},
            .bind = [*this, run](const Operands& io) -> Task { return [*this, run, io](Stream&) { run(*this, io); }; }};
  }

  Source plain_source(const Operands& io) const { return {io.inputs[0], dtype_}; }
  // The scratch space starts with these two. The scale is for the channels of the source.
  ChannelScratch totals(const Operands& io) const { return {plans_[0].pass.outputs, io.scratch}; }
  float* scale(const Operands& io) const {
    return reinterpret_cast<float*>(static_cast<std::byte*>(io.scratch) + totals_bytes());
  }

  void run(const Operands& io, const Source& source, Ending ending) const {
    ending.dtype = dtype_;
    ending.totals = totals(io);
    if (ending.kind != Ending::Kind::kActivate) ending.totals.clear();
    const auto* filter = io.input<float>(1);
    for (const Convolving& plan : plans_) {
      convolve(plan, source, filter, ending, scale(io) + scale_words());
      filter += plan.filter_words();
    }
  }

 private:
  int64_t totals_bytes() const { return ChannelScratch::bytes(plans_[0].pass.outputs); }
  int64_t scale_words() const { return round_up(plans_[0].walk.channels, kLineWords); }

  Layout packed_filter() const {
    const auto bind = [plans = plans_](const Operands& io) -> Task {
      return [plans, io](Stream&) {
        auto* packed = io.output<float>(0);
        for (const Convolving& plan : plans) {
          pack_filter(plan, io.input<float>(0), packed);
          packed += plan.filter_words();
        }
      };
    };
    int64_t words = 0;
    for (const Convolving& plan : plans_) words += plan.filter_words();
    const Convolving& first = plans_[0];
    return {fmt::format("panels {} {} {}", static_cast<int>(first.method), first.pass.backward, plans_.size()),
            words * int64_t{sizeof(float)},
            std::make_shared<const Kernel>(Kernel{.name = name_of(first.method), .bind = bind})};
  }

  DType dtype_;
  std::vector<Convolving> plans_;
};

Kernel convolution_kernel(const Convolution& op, const Region& region, Method method) {
  const Clamp clamp(op.activation);
  return Convolver(region, {forward_pass(op.shape)}, method).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, c.plain_source(io), {.result = io.outputs[0], .clamp = clamp, .bias = io.input<float>(2)});
  });
}

Kernel convolution_kernel(const ChainedConvolution& op, const Region& region, Method method) {
  std::optional<NormInputs> norm;
  if (op.norm) norm = NormInputs{*op.norm, region.inputs[0], 2};
  const double rows = region.outputs[0].rows();
  return Convolver(region, {forward_pass(op.shape)}, method).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, norm ? norm->of(io.inputs[0], io, c.scale(io)) : c.plain_source(io),
          {.kind = Ending::Kind::kStatistics, .result = io.outputs[0]});
    c.totals(io).for_each_total([&](int64_t channel, double sum, double squares) {
      const double mean = sum / rows;
      io.output<float>(1)[channel] = mean;
      io.output<float>(2)[channel] = std::max(squares / rows - mean * mean, 0.0);
    });
  });
}

Kernel convolution_kernel(const ConvolutionGradInput& op, const Region& region, Method method) {
  return Convolver(region, backward_passes(op.shape), method).kernel([](const Convolver& c, const Operands& io) {
    c.run(io, c.plain_source(io), {.result = io.outputs[0]});
  });
}

Kernel convolution_kernel(const MaskedGradInput& op, const Region& region, Method method) {
  const Clamp clamp(op.activation);
  return Convolver(region, backward_passes(op.shape), method).kernel([=](const Convolver& c, const Operands& io) {
    c.run(io, c.plain_source(io),
          {.kind = Ending::Kind::kGradient, .result = io.outputs[1], .clamp = clamp, .y = io.inputs[2]});
    c.totals(io).for_each_total([&](int64_t channel, double sum, double) { io.output<float>(0)[channel] = sum; });
  });
}

// The convolution does the first pass of the batch norm's gradient, and leaves dz where the second looks for it.
Kernel convolution_kernel(const ChainedGradInput& op, const Region& region, Method method) {
  const NormInputs norm{op.norm, region.inputs[2], 3};
  return Convolver(region, backward_passes(op.shape), method).kernel([=](const Convolver& c, const Operands& io) {
    void* dz = io.outputs[op.residual ? 3 : 0];
    c.run(io, c.plain_source(io),
          {.kind = Ending::Kind::kGradient,
           .result = dz,
           .clamp = Clamp(op.norm.activation),
           .addend = io.input<void>(8),
           .y = io.input<void>(7),
           .x = norm.of(io.inputs[2], io, c.totals(io).shared(0))});
    finish_batch_norm_grad(op.norm_gradient(), norm.type, dz, std::span(io.inputs).subspan(2), io);
  });
}

Kernel correlation_kernel(const ConvolutionShape& shape, DType dtype, Method method,
                          const std::optional<NormInputs>& norm) {
  const Correlating plan(Products(forward_pass(shape), method), panel_width(), thread_count());
  const int64_t scale_words = round_up(shape.inputs, kLineWords);
  const auto bind = [=](const Operands& io) -> Task {
    return [=](Stream&) {
      auto* scale = static_cast<float*>(io.scratch);
      correlate(plan, norm ? norm->of(io.inputs[0], io, scale) : Source{io.inputs[0], dtype}, {io.inputs[1], dtype},
                io.output<float>(0), scale + scale_words);
    };
  };
  return {.name = name_of(method),
          .scratch_bytes = (scale_words + plan.scratch_words()) * int64_t{sizeof(float)},
          .bind = bind};
}

Kernel convolution_kernel(const ConvolutionGradFilter& op, const Region& region, Method method) {
  return correlation_kernel(op.shape, region.inputs[0].dtype, method, std::nullopt);
}

Kernel convolution_kernel(const ChainedGradFilter& op, const Region& region, Method method) {
  return correlation_kernel(op.shape, region.inputs[0].dtype, method, NormInputs{op.norm, region.inputs[0], 2});
}

template <class O>
std::vector<Method> methods_for(const O& op, DType dtype) {
  // A dense layer's passes take all of its input for the channels of one pixel, and fused work goes by channel.
  constexpr bool kIsPlain = std::is_same_v<O, Convolution> || std::is_same_v<O, ConvolutionGradInput> ||
                            std::is_same_v<O, ConvolutionGradFilter>;
  if (op.shape.groups != 1 || (!kIsPlain && op.shape.dense && op.shape.window.taps() > 1)) return {};
  std::vector methods{dtype == DType::kBF16 && can_multiply_pairs() ? Method::kPairs : Method::kDirect};
  if (suits_winograd(op.shape)) methods.push_back(Method::kWinograd);
  return methods;
}

}  // namespace

std::vector<Candidate> convolution_candidates(const Region& region) {
  std::vector<Candidate> candidates;
  std::visit(
      [&]<class O>(const O& op) {
        if constexpr (requires { convolution_kernel(op, region, Method()); }) {
          for (const Method method : methods_for(op, region.inputs[0].dtype))
            candidates.push_back({name_of(method), [=] { return convolution_kernel(op, region, method); }});
        }
      },
      region.op);
  return candidates;
}

}  // namespace cnnbench::cpu
