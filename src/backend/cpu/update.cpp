#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/update.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Takes each weight through rule(index, lanes, w, g) -> new w, and stores the l2 loss.
template <class Rule>
void update_weights(const Region& region, const Operands& io, Rule rule) {
  constexpr int64_t kBlock = 4096;  // Weights whose squares are summed in float.
  const auto& op = region.as<ApplyGradients>();
  const auto *weights = io.input<float>(0), *gradients = io.input<float>(1);
  auto* updated = io.output<float>(0);
  auto* l2_by_thread = static_cast<double*>(io.scratch);

  parallel_for(divide_up(region.inputs[0].elements(), kBlock), [&](Part part) HWY_ATTR {
    double l2_loss = 0;
    for (const Segment& segment : op.segments) {
      const float decay = segment.decayed ? op.optimizer.weight_decay : 0;
      const int64_t end = std::min(segment.offset + segment.size, part.end * kBlock);
      for (int64_t start = std::max(segment.offset, part.begin * kBlock); start < end; start += kBlock) {
        Vec squares = splat(0);
        for_each_vector(start, std::min(start + kBlock, end), [=, &squares](int64_t i, auto lanes) CNNBENCH_INLINE {
          const Vec w = load(weights + i, lanes);
          squares = hn::MulAdd(w, w, squares);
          store(rule(i, lanes, w, hn::MulAdd(splat(decay), w, load(gradients + i, lanes))), updated + i, lanes);
        });
        if (decay != 0) l2_loss += 0.5 * decay * hn::ReduceSum(kFloats, squares);
      }
    }
    l2_by_thread[part.index] = l2_loss;
  });
  *io.output<float>(2) = std::accumulate(l2_by_thread, l2_by_thread + thread_count(), 0.0);
}

void apply_gradients(const Region& region, const Operands& io) {
  const Optimizer optimizer = region.as<ApplyGradients>().optimizer;
  const float rate = *io.input<float>(3);
  const auto* slots = io.input<float>(2);
  auto* new_slots = io.output<float>(1);
  switch (optimizer.rule) {
    case Optimizer::Rule::kSgd:
      return update_weights(region, io,
                            [=](int64_t, auto, Vec w, Vec g) CNNBENCH_INLINE { return w - splat(rate) * g; });
    case Optimizer::Rule::kMomentum:
      return update_weights(region, io, [=](int64_t i, auto lanes, Vec w, Vec g) CNNBENCH_INLINE {
        const Vec momentum = splat(optimizer.momentum);
        const Vec a = momentum * load(slots + i, lanes) + g;
        store(a, new_slots + i, lanes);
        return w - splat(rate) * (g + momentum * a);
      });
  }
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(apply_gradients);

Kernel kernel_for(const ApplyGradients& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(apply_gradients), thread_count() * sizeof(double));
}

}  // namespace cnnbench::cpu
#endif
