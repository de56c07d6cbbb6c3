#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/loss.cpp"
#include <hwy/foreach_target.h>

// Highway needs its headers in this order.
#include <hwy/contrib/math/math-inl.h>

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

using Scores = std::array<float, SoftmaxLoss::kScoreCount>;

template <class T>
Scores score_example(const T* logits, int64_t classes, int32_t label, float smoothing, float gradient_scale,
                     T* dlogits) {
  if (label < 0) {
    std::fill_n(dlogits, classes, T{});
    return {};
  }
  // Lanes past the end read as minus infinity, which adds nothing to a maximum, a count or a sum of exponentials.
  const auto logits_at = [=](int64_t c, auto lanes) CNNBENCH_INLINE {
    return hn::IfThenElse(hn::FirstN(kFloats, lanes.count), load(logits + c, lanes), splat(-Clamp::kInfinity));
  };
  const auto target = hwy::ConvertScalarTo<float>(logits[label]);

  Vec maxima = splat(target);
  Vec totals = splat(0);
  size_t greater = 0;
  bool has_nan = false;
  for_each_vector(0, classes, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
    const Vec values = logits_at(c, lanes);
    maxima = hn::Max(maxima, values);
    totals += load(logits + c, lanes);
    greater += hn::CountTrue(kFloats, hn::Gt(values, splat(target)));
    has_nan = has_nan || !hn::AllFalse(kFloats, hn::IsNaN(values));
  });
  const float largest = hn::ReduceMax(kFloats, maxima);

  const auto exponential = [=](int64_t c, auto lanes)
                               CNNBENCH_INLINE { return hn::CallExp(kFloats, logits_at(c, lanes) - splat(largest)); };
  Vec sums = splat(0);
  for_each_vector(0, classes, [&](int64_t c, auto lanes) CNNBENCH_INLINE { sums += exponential(c, lanes); });
  // Highway's Exp is not defined for NaN, which must reach the loss and the gradient.
  const float sum = has_nan || !std::isfinite(largest) ? NAN : hn::ReduceSum(kFloats, sums);

  for_each_vector(0, classes, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
    const Vec on_label = hn::IfThenElseZero(hn::Eq(hn::Iota(kFloats, c), splat(label)), splat(1 - smoothing));
    const Vec wanted = on_label + splat(smoothing / classes);
    store((exponential(c, lanes) / splat(sum) - wanted) * splat(gradient_scale), dlogits + c, lanes);
  });
  const float spread = smoothing > 0 ? smoothing * (target - hn::ReduceSum(kFloats, totals) / classes) : 0;
  const auto in_top = [&](size_t k) { return !has_nan && greater < k ? 1.0F : 0.0F; };
  return {std::log(sum) + (largest - target) + spread, in_top(1), in_top(5), 1};
}

void softmax_loss(const Region& region, const Operands& io) {
  const int64_t batch = region.inputs[0].rows();
  const int64_t classes = region.inputs[0].channels();
  const float loss_scale = io.inputs.size() > 2 ? *io.input<float>(2) : 1;
  auto* by_example = static_cast<Scores*>(io.scratch);
  with_stored_type(region.inputs[0].dtype, [&]<class T>(T) HWY_ATTR {
    parallel_for(batch, [&](Part part) HWY_ATTR {
      for (int64_t n = part.begin; n < part.end; ++n) {
        by_example[n] =
            score_example(io.input<T>(0) + n * classes, classes, io.input<int32_t>(1)[n],
                          region.as<SoftmaxLoss>().label_smoothing, loss_scale / batch, io.output<T>(1) + n * classes);
      }
    });
  });
  for (int score = 0; score < SoftmaxLoss::kScoreCount; ++score) {
    double sum = 0;
    for (int64_t n = 0; n < batch; ++n) sum += by_example[n][score];
    io.output<float>(0)[score] = sum;
  }
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(softmax_loss);

Kernel kernel_for(const SoftmaxLoss& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(softmax_loss),
                     region.inputs[0].rows() * SoftmaxLoss::kScoreCount * sizeof(float));
}

}  // namespace cnnbench::cpu
#endif
