#include "backend/cpu/conv/convolver.h"

#include <fmt/format.h>

#include "backend/cpu/kernels/kernels.h"

namespace cnnbench::cpu {

std::string name_of(Method method) {
  return fmt::format("{} {}", kKernelName,
                     method == Method::kWinograd   ? "Winograd"
                     : method == Method::kStrassen ? "Strassen"
                     : method == Method::kGrouped  ? "grouped"
                                                   : "direct");
}

Convolver::Convolver(DType dtype, const ConvolutionShape& shape, Direction direction, Method method, bool gives_dfilter)
    : dtype_(dtype), method_(method), direction_(direction) {
  const std::vector<Pass> passes = direction == kForward ? std::vector{forward_pass(shape)} : backward_passes(shape);
  inputs_ = passes[0].windows.channels;
  outputs_ = passes[0].outputs;
  // The next kernel would not find so large a result in the cache. Only whole cache lines of floats are streamed.
  constexpr int64_t kCachedBytesPerThread = 12 << 20;
  // A panel of a wider result has short runs that lie far apart, and streaming those is slower than storing them.
  constexpr int64_t kWidestStreamed = 96;
  const TensorType result{dtype, direction == kForward ? shape.output_shape() : shape.input_shape()};
  streams_ = dtype == DType::kF32 && outputs_ % kLineWords == 0 &&
             result.bytes() > kCachedBytesPerThread * thread_count() &&
             (method == Method::kGrouped || outputs_ <= kWidestStreamed);
  if (method == Method::kGrouped) {
    const GroupedTiling plan(shape, direction == kBackward, panel_width(), vector_width(), thread_count());
    work_words_ = plan.scratch_words(gives_dfilter);
    plans_.emplace_back(plan);
    return;
  }
  for (const Pass& pass : passes) {
    const ForwardTiling plan(Products(pass, method), panel_width(), thread_count());
    work_words_ = std::max(work_words_, plan.threads() * plan.thread_words());
    plans_.emplace_back(plan);
  }
}

template <class Visit>
int64_t Convolver::for_each_plan(Visit visit) const {
  int64_t words = 0;
  for (const auto& any : plans_)
    std::visit([&](const auto& plan) { visit(plan, words), words += plan.filter_words(); }, any);
  return words;
}

Kernel Convolver::kernel(const Run& run) const {
  return {
      .name = name_of(method_),
      .scratch_bytes = ChannelScratch::bytes(outputs_) + (source_words(inputs_) + work_words_) * int64_t{sizeof(float)},
      .input_layouts = {{Convolution::kFilter, packed_filter()}},
      .bind = [*this, run](const Operands& io) -> Task { return [*this, run, io](Stream&) { run(*this, io); }; },
      .uses_winograd = method_ == Method::kWinograd};
}

void Convolver::run(const Operands& io, const Source& source, Epilogue epilogue, float* dfilter) const {
  epilogue.dtype = dtype_;
  epilogue.totals = totals(io);
  epilogue.streams = streams_ && epilogue.result != epilogue.addend;
  epilogue.clears_totals = epilogue.kind != Epilogue::Kind::kActivate;
  const auto* filter = io.get<float>(Convolution::kFilter);
  float* work = source_scratch(io) + source_words(inputs_);
  for_each_plan([&]<class Plan>(const Plan& plan, int64_t first) {
    if constexpr (std::is_same_v<Plan, GroupedTiling>) {
      convolve(plan, source, filter, epilogue, work, dfilter);
    } else {
      convolve(plan, source, filter + first, epilogue, work);
    }
    epilogue.clears_totals = false;
  });
}

Layout Convolver::packed_filter() const {
  const auto bind = [*this](const Operands& io) -> Task {
    return [*this, io](Stream&) {
      for_each_plan([&](const auto& plan, int64_t first) {
        pack_filter(plan, io.get<float>(Cast::kX), io.get<float>(Cast::kY) + first);
      });
    };
  };
  return {fmt::format("panels {} {} {}", static_cast<int>(method_), direction_ == kBackward, plans_.size()),
          for_each_plan([](const auto&, int64_t) {}) * int64_t{sizeof(float)},
          std::make_shared<const Kernel>(Kernel{.name = name_of(method_), .bind = bind})};
}

}  // namespace cnnbench::cpu
