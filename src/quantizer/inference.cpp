#include "quantizer/inference.h"

#include "backend/tuning/tuner.h"
#include "base/text.h"

namespace cnnbench {
namespace {

Plan plan_of(Network network, Backend& backend, const KernelChoices& choices) {
  Plan plan{.parameters = network.parameters};
  plan.programs[Phase::kInference] = compile_step(network, Phase::kInference, {}, backend, choices, plan.store);
  plan.graphs[Phase::kInference] = std::move(network.graph);
  if (plan.total_bytes() > backend.available_bytes())
    throw OutOfMemory(fmt::format("the model needs {}, but only {} is available", format_bytes(plan.total_bytes()),
                                  format_bytes(backend.available_bytes())));
  return plan;
}

Plan plan_for(Network network, Backend& backend, bool tunes) {
  KernelChoices choices = tunes ? cached_choices(backend) : KernelChoices();
  if (tunes) tune(plan_of(network, backend, {}).graphs.at(Phase::kInference), backend, choices);
  return plan_of(std::move(network), backend, choices);
}

}  // namespace

Inference::Inference(Network network, Backend& backend, bool tunes)
    : batch_(network.graph.type(network.images).shape[0]),
      values_per_picture_(network.graph.type(network.images).elements() / batch_),
      trainer_(backend, plan_for(std::move(network), backend, tunes)) {
  trainer_.initialize(Random(0), {});
}

double Inference::run(std::span<const float> pictures) {
  trainer_.store().write(in_phase(Phase::kInference, kImages), pictures);
  const Stopwatch stopwatch;
  trainer_.infer();
  return stopwatch.seconds();
}

std::span<const float> Inference::view(const std::string& name) const {
  const auto& [type, offset] = trainer_.store().map().at(name);
  return {reinterpret_cast<const float*>(trainer_.store().data() + offset), static_cast<size_t>(type.elements())};
}

std::vector<float> Inference::logits_for(std::span<const float> pictures) {
  std::vector<float> all;
  for (int64_t left = std::ssize(pictures) / values_per_picture_; left > 0; left -= batch_) {
    const int64_t count = std::min(left, batch_);
    run(pictures.last(left * values_per_picture_).first(count * values_per_picture_));
    const std::span<const float> own = logits();
    all.insert(all.end(), own.begin(), own.begin() + std::ssize(own) / batch_ * count);
  }
  return all;
}

}  // namespace cnnbench
