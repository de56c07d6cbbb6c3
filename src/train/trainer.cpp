#include "train/trainer.h"

#include <algorithm>
#include <array>

namespace cnnbench {

Trainer::Trainer(Backend& backend, const StepGraph& step, Program program)
    : parameters_(step.parameters),
      store_(backend, step.store),
      workspace_(backend.allocate(program.workspace_bytes)),
      executor_(backend, std::move(program), store_, workspace_) {}

void Trainer::initialize(Random random) {
  constexpr int64_t kChunk = 1 << 18;  // A whole dense layer on the host would add to the peak memory.
  std::vector<float> values;
  for (const Parameter& parameter : parameters_) {
    const int64_t size = store_.map().at(parameter.name).type.elements();
    for (int64_t first = 0; first < size; first += kChunk) {
      values.resize(std::min(kChunk, size - first));
      fill_truncated_normal(values, random / parameter.name / first, parameter.start.mean, parameter.start.deviation);
      store_.write(parameter.name, std::span(values), first);
    }
  }
}

void Trainer::feed(const Batch& batch) {
  store_.write(kImages, batch.images);
  store_.write(kLabels, batch.labels);
}

StepResult Trainer::step(double learning_rate, std::vector<double>* launch_seconds) {
  const float rate = learning_rate;
  store_.write(kLearningRate, std::span(&rate, 1));
  if (launch_seconds != nullptr) {
    *launch_seconds = executor_.run_timed();
  } else {
    executor_.run();
  }

  std::array<float, SoftmaxLoss::kScoreCount> scores{};
  float l2_loss = 0;
  store_.read(kScores, std::span<float>(scores));
  store_.read(kL2Loss, std::span(&l2_loss, 1));
  const double batch = store_.map().at(kLabels).type.elements();
  return {scores[SoftmaxLoss::kLoss] / batch,
          l2_loss,
          {scores[SoftmaxLoss::kTop1] / batch, scores[SoftmaxLoss::kTop5] / batch}};
}

}  // namespace cnnbench
