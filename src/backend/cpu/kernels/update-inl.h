// The SIMD kernels for the optimiser. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlock = 4096;  // Elements that are summed in float.

// Calls body(thread, segment number, begin, end) for each block of the segments, on all threads.
template <class Body>
void for_each_block(const OpSignature& signature, Body body) {
  const std::vector<Segment>& segments = signature.as<ApplyGradients>().segments;
  parallel_for(divide_up(signature[ApplyGradients::kWeights].elements(), kBlock), [&](Part part) HWY_ATTR {
    for (size_t number = 0; number < segments.size(); ++number) {
      const int64_t end = std::min(segments[number].offset + segments[number].size, part.end * kBlock);
      for (int64_t begin = std::max(segments[number].offset, part.begin * kBlock); begin < end; begin += kBlock) {
        body(part.index, number, begin, std::min(begin + kBlock, end));
      }
    }
  });
}

// The sum of squares of each segment of an arena, as a partial sum for each thread.
class Squares {
 public:
  Squares(const OpSignature& signature, void* scratch, int which)
      : segments_(signature.as<ApplyGradients>().segments.size()),
        sums_(static_cast<double*>(scratch) + which * segments_ * thread_count()) {
    std::fill_n(sums_, segments_ * thread_count(), 0.0);
  }

  HWY_INLINE void add(int thread, size_t segment, Vec squares) const {
    sums_[thread * segments_ + segment] += hn::ReduceSum(kFloats, squares);
  }
  void measure(const OpSignature& signature, const float* values) const {
    for_each_block(signature, [&](int thread, size_t segment, int64_t begin, int64_t end) HWY_ATTR {
      Vec squares = splat(0);
      for_each_vector(begin, end, [&](int64_t i, auto lanes) CNNBENCH_INLINE {
        squares += load(values + i, lanes) * load(values + i, lanes);
      });
      add(thread, segment, squares);
    });
  }
  double of(size_t segment) const {
    double sum = 0;
    for (int thread = 0, threads = thread_count(); thread < threads; ++thread)
      sum += sums_[thread * segments_ + segment];
    return sum;
  }

 private:
  size_t segments_;
  double* sums_;
};

// Subtracts step(segment's rate, g, index, lanes) from each weight, and adds up the old weights' squares.
template <class RateOf, class Step>
void update_weights(const OpSignature& signature, const Operands& io, const Squares& old_squares, RateOf rate_of,
                    Step step) {
  const auto& op = signature.as<ApplyGradients>();
  const auto *weights = io.get<float>(op.kWeights), *gradients = io.get<float>(op.kGradients);
  auto* updated = io.get<float>(op.kNewWeights);
  const float unscale = 1 / *io.get<float>(op.kLossScale);
  const Clamp clip{-op.optimizer.clip, op.optimizer.clip};
  for_each_block(signature, [&](int thread, size_t segment, int64_t begin, int64_t end) HWY_ATTR {
    const float decay = op.segments[segment].decayed ? op.optimizer.weight_decay : 0;
    const float rate = rate_of(segment);
    const float plain_rate = io.get<float>(op.kRate)[op.segments[segment].rate];
    const float shrinks = op.segments[segment].is_kernel ? plain_rate * op.optimizer.decoupled_decay : 0;
    Vec squares = splat(0);
    for_each_vector(begin, end, [=, &squares](int64_t i, auto lanes) CNNBENCH_INLINE {
      const Vec w = load(weights + i, lanes);
      const Vec g = activate(clip, hn::MulAdd(splat(decay), w, splat(unscale) * load(gradients + i, lanes)));
      squares = hn::MulAdd(w, w, squares);
      store((shrinks == 0 ? w : hn::NegMulAdd(splat(shrinks), w, w)) - step(splat(rate), g, i, lanes), updated + i,
            lanes);
    });
    old_squares.add(thread, segment, squares);
  });
}

void apply_rule(const OpSignature& signature, const Operands& io, const Squares& old_squares) {
  const auto& op = signature.as<ApplyGradients>();
  const Optimizer o = op.optimizer;
  const int64_t size = signature[op.kWeights].elements();
  const auto* slots = io.get<float>(op.kSlots);
  auto* new_slots = io.get<float>(op.kNewSlots);
  // slot = keep * slot + term
  const auto blend = [=](int slot, float keep, Vec term, int64_t i, auto lanes) CNNBENCH_INLINE {
    const Vec value = hn::MulAdd(splat(keep), load(slots + slot * size + i, lanes), term);
    store(value, new_slots + slot * size + i, lanes);
    return value;
  };
  const double correction = o.rule == Optimizer::Rule::kAdam ? o.bias_correction(*io.get<int64_t>(op.kUpdates)) : 1;
  const auto rate = [&](size_t segment) { return correction * io.get<float>(op.kRate)[op.segments[segment].rate]; };
  const auto update = [&](auto step) HWY_ATTR { update_weights(signature, io, old_squares, rate, step); };

  switch (o.rule) {
    case Optimizer::Rule::kSgd:
      return update([](Vec r, Vec g, int64_t, auto) CNNBENCH_INLINE { return r * g; });
    case Optimizer::Rule::kMomentum:
      return update([=](Vec r, Vec g, int64_t i, auto lanes) CNNBENCH_INLINE {
        const Vec a = blend(0, o.momentum, g, i, lanes);
        return r * (o.nesterov ? hn::MulAdd(splat(o.momentum), a, g) : a);
      });
    case Optimizer::Rule::kRmsProp:
      return update([=](Vec r, Vec g, int64_t i, auto lanes) CNNBENCH_INLINE {
        const Vec v = blend(1, o.decay, splat(1 - o.decay) * g * g, i, lanes);
        return blend(0, o.momentum, r * g / hn::Sqrt(v + splat(o.epsilon)), i, lanes);
      });
    case Optimizer::Rule::kAdam:
      return update([=](Vec r, Vec g, int64_t i, auto lanes) CNNBENCH_INLINE {
        const Vec v = blend(1, o.decay, splat(1 - o.decay) * g * g, i, lanes);
        return r * blend(0, o.momentum, splat(1 - o.momentum) * g, i, lanes) / (hn::Sqrt(v) + splat(o.epsilon));
      });
    case Optimizer::Rule::kLars: {
      const Squares weights(signature, io.scratch, 1);
      const Squares gradients(signature, io.scratch, 2);
      weights.measure(signature, io.get<float>(op.kWeights));
      gradients.measure(signature, io.get<float>(op.kGradients));
      const double scale = *io.get<float>(op.kLossScale);
      const auto rate_of = [&](size_t segment) HWY_ATTR {
        return op.segments[segment].is_kernel
                   ? rate(segment) * o.trust(weights.of(segment), gradients.of(segment) / (scale * scale))
                   : rate(segment);
      };
      return update_weights(signature, io, old_squares, rate_of,
                            [=](Vec r, Vec g, int64_t i, auto lanes)
                                CNNBENCH_INLINE { return blend(0, o.momentum, r * g, i, lanes); });
    }
  }
}

void apply_gradients(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<ApplyGradients>();
  const Squares old_squares(signature, io.scratch, 0);
  if (const auto* finite = io.find<int32_t>(op.kFinite); finite != nullptr && *finite == 0) {
    old_squares.measure(signature, io.get<float>(op.kWeights));
  } else {
    apply_rule(signature, io, old_squares);
    *io.get<int64_t>(op.kNewUpdates) = *io.get<int64_t>(op.kUpdates) + 1;
  }
  double decayed = 0;
  for (size_t i = 0; i < op.segments.size(); ++i) decayed += op.segments[i].decayed ? old_squares.of(i) : 0;
  *io.get<float>(op.kL2Loss) = op.optimizer.weight_decay * decayed / 2;
}

void moving_average(const OpSignature& signature, const Operands& io) {
  const auto *average = io.get<float>(MovingAverage::kAverage), *values = io.get<float>(MovingAverage::kValues);
  auto* updated = io.get<float>(MovingAverage::kNewAverage);
  const float decay = *io.get<float>(MovingAverage::kDecay);
  parallel_for_each_vector(signature[MovingAverage::kValues].elements(), [=](int64_t i, auto lanes) CNNBENCH_INLINE {
    const Vec value = load(values + i, lanes);
    store(hn::MulAdd(splat(decay), load(average + i, lanes) - value, value), updated + i, lanes);
  });
}

void all_finite(const OpSignature& signature, const Operands& io) {
  const auto* values = io.get<float>(AllFinite::kX);
  std::atomic<bool> finite = true;
  parallel_for(signature[AllFinite::kX].elements(), [&](Part part) HWY_ATTR {
    auto all = hn::IsFinite(splat(0));
    for_each_vector(part.begin, part.end, [&](int64_t i, auto lanes) CNNBENCH_INLINE {
      all = hn::And(all, hn::IsFinite(load(values + i, lanes)));
    });
    if (!hn::AllTrue(kFloats, all)) finite = false;
  });
  *io.get<int32_t>(AllFinite::kFinite) = finite ? 1 : 0;
}

std::optional<Kernel> update_kernel(const OpSignature& signature) {
  if (signature.is<MovingAverage>()) return simd_kernel(signature, moving_average);
  if (signature.is<AllFinite>()) return simd_kernel(signature, all_finite);
  if (const auto* op = std::get_if<ApplyGradients>(&signature.op))
    return simd_kernel(signature, apply_gradients, 3 * op->segments.size() * thread_count() * sizeof(double));
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
