#include <algorithm>
#include <cmath>

#include "backend/reference/ops.h"

namespace cnnbench::reference {

void run(const SoftmaxLoss& /*op*/, Tensors in, Tensors out) {
  const std::vector<double> all_logits = in[0].values();
  const int64_t batch = in[0].rows();
  const int64_t classes = in[0].channels();

  std::vector<double> scores(SoftmaxLoss::kScoreCount);
  for (int64_t n = 0; n < batch; ++n) {
    const auto logits = std::span(all_logits).subspan(n * classes, classes);
    const auto label = static_cast<int64_t>(in[1][n]);
    const double largest = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - largest);

    scores[SoftmaxLoss::kLoss] += std::log(sum) + largest - logits[label];
    if (std::ranges::none_of(logits, [](double logit) { return std::isnan(logit); })) {
      const auto greater = std::ranges::count_if(logits, [&](double logit) { return logit > logits[label]; });
      scores[SoftmaxLoss::kTop1] += greater < 1;
      scores[SoftmaxLoss::kTop5] += greater < 5;
    }
    for (int64_t c = 0; c < classes; ++c) {
      out[1].set(n * classes + c, (std::exp(logits[c] - largest) / sum - (c == label)) / batch);
    }
  }
  out[0].set_all(scores);
}

void run(const ApplyGradients& op, Tensors in, Tensors out) {
  const Optimizer& optimizer = op.optimizer;
  const Tensor &weights = in[0], &gradients = in[1], &slots = in[2];
  const double rate = in[3][0];

  double l2_loss = 0;
  for (const Segment& segment : op.segments) {
    const double decay = segment.decayed ? optimizer.weight_decay : 0;
    for (int64_t i = segment.offset; i < segment.offset + segment.size; ++i) {
      const double w = weights[i];
      const double g = gradients[i] + decay * w;
      l2_loss += decay * w * w / 2;
      switch (optimizer.rule) {
        case Optimizer::Rule::kSgd:
          out[0].set(i, w - rate * g);
          break;
        case Optimizer::Rule::kMomentum: {
          const double a = optimizer.momentum * slots[i] + g;
          out[1].set(i, a);
          out[0].set(i, w - rate * (g + optimizer.momentum * a));
          break;
        }
      }
    }
  }
  out[2].set(0, l2_loss);
}

}  // namespace cnnbench::reference
