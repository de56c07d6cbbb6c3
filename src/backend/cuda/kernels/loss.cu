#include <cmath>

#include "backend/cuda/kernels/elements.h"

namespace cnnbench::cuda {
namespace {

// Each block scores one example. The scores are added up later.
struct ScoreExample {
  static constexpr int kPhases = 3;
  struct Shared {
    float largest[kThreads];
    float exponentials[kThreads];
    float shifted[kThreads];
    float greater[kThreads];  // It is NaN if any logit is NaN.
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const int label = labels[thread.block];
    const int64_t row = thread.block * classes;
    float* own_scores = scores + thread.block * SoftmaxLoss::kScoreCount;
    if (label < 0) {
      if (phase > 0) return;
      for (int c = thread.index; c < classes; c += kThreads) dlogits.set(row + c, 0);
      if (thread.index < SoftmaxLoss::kScoreCount) own_scores[thread.index] = 0;
      return;
    }

    float largest = -INFINITY;
    if (phase == 0) {
      for (int c = thread.index; c < classes; c += kThreads) largest = fmaxf(largest, logits[row + c]);
      shared.largest[thread.index] = largest;
      return;
    }
    UNROLL_BY_4 for (const float other : shared.largest) largest = fmaxf(largest, other);
    const float own = logits[row + label];

    if (phase == 1) {
      float exponentials = 0, shifted = 0, greater = 0;
      for (int c = thread.index; c < classes; c += kThreads) {
        const float logit = logits[row + c];
        exponentials += expf(logit - largest);
        shifted += logit - largest;
        greater += std::isnan(logit) ? logit : logit > own;
      }
      shared.exponentials[thread.index] = exponentials;
      shared.shifted[thread.index] = shifted;
      shared.greater[thread.index] = greater;
      return;
    }

    const float sum = block_sum(shared.exponentials);
    const float weight = class_weights == nullptr ? 1 : class_weights[label];
    const float factor = weight * (loss_scale == nullptr ? 1 : *loss_scale) / batch;
    for (int c = thread.index; c < classes; c += kThreads) {
      const float target = (c == label ? 1 - smoothing : 0) + smoothing / classes;
      dlogits.set(row + c, factor * (expf(logits[row + c] - largest) / sum - target));
    }
    if (thread.index != 0) return;
    const float greater = block_sum(shared.greater);
    const float spread = smoothing > 0 ? smoothing * block_sum(shared.shifted) / classes : 0;
    own_scores[SoftmaxLoss::kLoss] = weight * (logf(sum) - (1 - smoothing) * (own - largest) - spread);
    own_scores[SoftmaxLoss::kTop1] = greater < 1;
    own_scores[SoftmaxLoss::kTop5] = greater < 5;
    own_scores[SoftmaxLoss::kExamples] = 1;
  }

  int64_t batch;
  int64_t classes;
  float smoothing;
  Elements logits;
  const int32_t* labels;
  const float* loss_scale;
  const float* class_weights;
  Elements dlogits;
  float* scores;
};

}  // namespace

int64_t scratch_bytes(const SoftmaxLoss& op, const OpSignature& signature) {
  return signature[op.kLogits].rows() * signature[op.kScores].bytes();
}

void run(const SoftmaxLoss& op, const Call& call) {
  const auto& [signature, io, stream] = call;
  const int64_t batch = signature[op.kLogits].rows();
  launch(stream, batch,
         ScoreExample{batch, signature[op.kLogits].channels(), op.label_smoothing, elements_of(call, op.kLogits),
                      io.get<int32_t>(op.kLabels), io.find<float>(op.kLossScale), io.find<float>(op.kClassWeights),
                      elements_of(call, op.kDlogits), static_cast<float*>(io.scratch)});
  auto* scores = io.get<float>(op.kScores);
  add_up<1>(stream, io.scratch, batch, SoftmaxLoss::kScoreCount,
            [=] ON_DEVICE(int64_t score, const double* sums) { scores[score] = sums[0]; });
}

}  // namespace cnnbench::cuda
