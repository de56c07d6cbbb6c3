#pragma once

// The reference for the loss, the optimiser and loss scaling.

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/reference/tensor.h"

namespace cnnbench::reference {

// The change of one weight. `m` and `v` are its first and second slot.
inline double step_for(const Optimizer& o, double rate, double g, double& m, double& v) {
  switch (o.rule) {
    case Optimizer::Rule::kMomentum:
      m = o.momentum * m + g;
      return rate * (o.nesterov ? g + o.momentum * m : m);
    case Optimizer::Rule::kRmsProp:
      v = o.decay * v + (1.0 - o.decay) * g * g;
      m = o.momentum * m + rate * g / std::sqrt(v + o.epsilon);
      return m;
    case Optimizer::Rule::kAdam:
      m = o.momentum * m + (1.0 - o.momentum) * g;
      v = o.decay * v + (1.0 - o.decay) * g * g;
      return rate * m / (std::sqrt(v) + o.epsilon);
    case Optimizer::Rule::kLars:
      m = o.momentum * m + rate * g;
      return m;
    case Optimizer::Rule::kSgd:
      break;
  }
  return rate * g;
}

inline double sum_squares(const Tensor& tensor, const Segment& segment) {
  double sum = 0;
  for (int64_t i = segment.offset; i < segment.offset + segment.size; ++i) sum += tensor[i] * tensor[i];
  return sum;
}

inline void run(const SoftmaxLoss& op, const Tensors& t) {
  const std::vector<double> all_logits = t[op.kLogits].values();
  const int64_t batch = t[op.kLogits].rows();
  const int64_t classes = t[op.kLogits].channels();
  const double loss_scale = t.has(op.kLossScale) ? t[op.kLossScale][0] : 1;

  std::vector<double> scores(SoftmaxLoss::kScoreCount);
  std::vector<double> dlogits(all_logits.size());
  for (int64_t n = 0; n < batch; ++n) {
    const auto logits = std::span(all_logits).subspan(n * classes, classes);
    const auto label = static_cast<int64_t>(t[op.kLabels][n]);
    if (label < 0) continue;
    const double weight = t.has(op.kClassWeights) ? t[op.kClassWeights][label] : 1;
    const double largest = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - largest);

    for (int64_t c = 0; c < classes; ++c) {
      const double log_probability = logits[c] - largest - std::log(sum);
      const double target = (c == label ? 1.0 - op.label_smoothing : 0) + 1.0 * op.label_smoothing / classes;
      if (target > 0) scores[SoftmaxLoss::kLoss] -= weight * target * log_probability;
      dlogits[n * classes + c] = weight * loss_scale * (std::exp(log_probability) - target) / batch;
    }
    if (std::ranges::none_of(logits, [](double logit) { return std::isnan(logit); })) {
      const auto greater = std::ranges::count_if(logits, [&](double logit) { return logit > logits[label]; });
      scores[SoftmaxLoss::kTop1] += greater < 1;
      scores[SoftmaxLoss::kTop5] += greater < 5;
    }
    ++scores[SoftmaxLoss::kExamples];
  }
  t[op.kScores].set_all(scores);
  t[op.kDlogits].set_all(dlogits);
}

inline void run(const ApplyGradients& op, const Tensors& t) {
  const Optimizer& optimizer = op.optimizer;
  const Tensor &weights = t[op.kWeights], &gradients = t[op.kGradients], &slots = t[op.kSlots];
  const double loss_scale = t[op.kLossScale][0];
  const auto updates = static_cast<int64_t>(t[op.kUpdates][0]);
  const int64_t size = weights.size();
  const int64_t slot_count = optimizer.slots().size();

  double l2_loss = 0;
  for (const Segment& segment : op.segments) {
    if (segment.decayed) l2_loss += optimizer.weight_decay * sum_squares(weights, segment) / 2;
  }
  t[op.kL2Loss].set(0, l2_loss);
  if (t.has(op.kFinite) && t[op.kFinite][0] == 0) return;

  for (const Segment& segment : op.segments) {
    double rate = t[op.kRate][segment.rate];
    if (optimizer.rule == Optimizer::Rule::kAdam) rate *= optimizer.bias_correction(updates);
    if (optimizer.rule == Optimizer::Rule::kLars && segment.is_kernel) {
      rate *=
          optimizer.trust(sum_squares(weights, segment), sum_squares(gradients, segment) / (loss_scale * loss_scale));
    }
    for (int64_t i = segment.offset; i < segment.offset + segment.size; ++i) {
      const double g = gradients[i] / loss_scale + (segment.decayed ? optimizer.weight_decay * weights[i] : 0);
      std::array<double, 2> state{};
      for (int64_t slot = 0; slot < slot_count; ++slot) state[slot] = slots[slot * size + i];
      const double step =
          step_for(optimizer, rate, std::clamp<double>(g, -optimizer.clip, optimizer.clip), state[0], state[1]);
      for (int64_t slot = 0; slot < slot_count; ++slot) t[op.kNewSlots].set(slot * size + i, state[slot]);
      const double shrinks = segment.is_kernel ? t[op.kRate][segment.rate] * optimizer.decoupled_decay : 0;
      t[op.kNewWeights].set(i, weights[i] * (1 - shrinks) - step);
    }
  }
  t[op.kNewUpdates].set(0, updates + 1);
}

inline void run(const MovingAverage& op, const Tensors& t) {
  const double decay = t[op.kDecay][0];
  set_each(t[op.kNewAverage], [&](int64_t i) { return decay * t[op.kAverage][i] + (1 - decay) * t[op.kValues][i]; });
}

inline void run(const AllFinite& op, const Tensors& t) {
  t[op.kFinite].set(0, std::ranges::all_of(t[op.kX].values(), [](double value) { return std::isfinite(value); }));
}

inline void run(const UpdateLossScale& op, const Tensors& t) {
  const double scale = t[op.kScale][0];
  const double good_steps = t[op.kGoodSteps][0];
  const bool finite = t[op.kFinite][0] != 0;
  const bool grows = finite && good_steps >= op.interval;
  t[op.kNewScale].set(0, !finite ? scale / 2 : grows ? scale * 2 : scale);
  t[op.kNewGoodSteps].set(0, finite && !grows ? good_steps + 1 : 0);
}

}  // namespace cnnbench::reference
