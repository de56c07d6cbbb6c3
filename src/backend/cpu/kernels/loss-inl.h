// The SIMD kernels for the loss. kernels.cpp includes this once for each instruction set.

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
    return hn::IfThenElse(hn::FirstN(kFloats, lanes.count), load(logits + c, lanes), splat(-kInfinity));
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

void softmax_loss(const OpSignature& signature, const Operands& io) {
  const int64_t batch = signature[SoftmaxLoss::kLogits].rows();
  const int64_t classes = signature[SoftmaxLoss::kLogits].channels();
  const auto* scale = io.find<float>(SoftmaxLoss::kLossScale);
  const float loss_scale = scale == nullptr ? 1 : *scale;
  const auto* class_weights = io.find<float>(SoftmaxLoss::kClassWeights);
  auto* by_example = static_cast<Scores*>(io.scratch);
  with_stored_type(signature[SoftmaxLoss::kLogits].dtype, [&]<class T>(T) HWY_ATTR {
    parallel_for(batch, [&](Part part) HWY_ATTR {
      for (int64_t n = part.begin; n < part.end; ++n) {
        const int32_t label = io.get<int32_t>(SoftmaxLoss::kLabels)[n];
        const float weight = class_weights != nullptr && label >= 0 ? class_weights[label] : 1;
        by_example[n] = score_example(io.get<T>(SoftmaxLoss::kLogits) + n * classes, classes, label,
                                      signature.as<SoftmaxLoss>().label_smoothing, weight * loss_scale / batch,
                                      io.get<T>(SoftmaxLoss::kDlogits) + n * classes);
        by_example[n][SoftmaxLoss::kLoss] *= weight;
      }
    });
  });
  for (int score = 0; score < SoftmaxLoss::kScoreCount; ++score) {
    double sum = 0;
    for (int64_t n = 0; n < batch; ++n) sum += by_example[n][score];
    io.get<float>(SoftmaxLoss::kScores)[score] = sum;
  }
}

std::optional<Kernel> loss_kernel(const OpSignature& signature) {
  if (signature.is<SoftmaxLoss>())
    return simd_kernel(signature, softmax_loss, signature[SoftmaxLoss::kLogits].rows() * sizeof(Scores));
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
