#include <algorithm>
#include <array>
#include <cmath>

#include "backend/reference/ops.h"

namespace cnnbench::reference {
namespace {

// The change of one weight. `m` and `v` are its first and second slot.
double step_for(const Optimizer& o, double rate, double g, double& m, double& v) {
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

double sum_squares(const Tensor& tensor, const Segment& segment) {
  double sum = 0;
  for (int64_t i = segment.offset; i < segment.offset + segment.size; ++i) sum += tensor[i] * tensor[i];
  return sum;
}

}  // namespace

void run(const SoftmaxLoss& op, Tensors in, Tensors out) {
  const std::vector<double> all_logits = in[0].values();
  const int64_t batch = in[0].rows();
  const int64_t classes = in[0].channels();
  const double loss_scale = in.size() > 2 ? in[2][0] : 1;

  std::vector<double> scores(SoftmaxLoss::kScoreCount);
  std::vector<double> dlogits(all_logits.size());
  for (int64_t n = 0; n < batch; ++n) {
    const auto logits = std::span(all_logits).subspan(n * classes, classes);
    const auto label = static_cast<int64_t>(in[1][n]);
    if (label < 0) continue;
    const double largest = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - largest);

    for (int64_t c = 0; c < classes; ++c) {
      const double log_probability = logits[c] - largest - std::log(sum);
      const double target = (c == label ? 1.0 - op.label_smoothing : 0) + 1.0 * op.label_smoothing / classes;
      if (target > 0) scores[SoftmaxLoss::kLoss] -= target * log_probability;
      dlogits[n * classes + c] = loss_scale * (std::exp(log_probability) - target) / batch;
    }
    if (std::ranges::none_of(logits, [](double logit) { return std::isnan(logit); })) {
      const auto greater = std::ranges::count_if(logits, [&](double logit) { return logit > logits[label]; });
      scores[SoftmaxLoss::kTop1] += greater < 1;
      scores[SoftmaxLoss::kTop5] += greater < 5;
    }
    ++scores[SoftmaxLoss::kExamples];
  }
  out[0].set_all(scores);
  out[1].set_all(dlogits);
}

void run(const ApplyGradients& op, Tensors in, Tensors out) {
  using Port = ApplyGradients;
  const Optimizer& optimizer = op.optimizer;
  const Tensor &weights = in[Port::kWeights], &gradients = in[Port::kGradients], &slots = in[Port::kSlots];
  const double loss_scale = in[Port::kLossScale][0];
  const auto updates = static_cast<int64_t>(in[Port::kUpdates][0]);
  const int64_t size = weights.size();
  const int64_t slot_count = optimizer.slots().size();

  double l2_loss = 0;
  for (const Segment& segment : op.segments) {
    if (segment.decayed) l2_loss += optimizer.weight_decay * sum_squares(weights, segment) / 2;
  }
  out[Port::kL2Loss].set(0, l2_loss);
  if (in.size() > Port::kFinite && in[Port::kFinite][0] == 0) return;

  for (const Segment& segment : op.segments) {
    double rate = in[Port::kRate][0];
    if (optimizer.rule == Optimizer::Rule::kAdam) rate *= optimizer.start_up_factor(updates);
    if (optimizer.rule == Optimizer::Rule::kLars && segment.has_trust) {
      rate *=
          optimizer.trust(sum_squares(weights, segment), sum_squares(gradients, segment) / (loss_scale * loss_scale));
    }
    for (int64_t i = segment.offset; i < segment.offset + segment.size; ++i) {
      const double g = gradients[i] / loss_scale + (segment.decayed ? optimizer.weight_decay * weights[i] : 0);
      std::array<double, 2> state{};
      for (int64_t slot = 0; slot < slot_count; ++slot) state[slot] = slots[slot * size + i];
      const double step =
          step_for(optimizer, rate, std::clamp<double>(g, -optimizer.clip, optimizer.clip), state[0], state[1]);
      for (int64_t slot = 0; slot < slot_count; ++slot) out[Port::kNewSlots].set(slot * size + i, state[slot]);
      out[Port::kNewWeights].set(i, weights[i] - step);
    }
  }
  out[Port::kNewUpdates].set(0, updates + 1);
}

void run(const AllFinite& /*op*/, Tensors in, Tensors out) {
  out[0].set(0, std::ranges::all_of(in[0].values(), [](double value) { return std::isfinite(value); }));
}

void run(const UpdateLossScale& op, Tensors in, Tensors out) {
  const double scale = in[0][0];
  const double good_steps = in[1][0];
  const bool finite = in[2][0] != 0;
  const bool grows = finite && good_steps >= op.interval;
  out[0].set(0, !finite ? scale / 2 : grows ? scale * 2 : scale);
  out[1].set(0, finite && !grows ? good_steps + 1 : 0);
}

}  // namespace cnnbench::reference
