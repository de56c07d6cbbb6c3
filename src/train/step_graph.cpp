#include "train/step_graph.h"

#include <ranges>

#include "graph/memory_plan.h"
#include "graph/passes.h"

namespace cnnbench {
namespace {

void append_update(StepGraph& step, const std::vector<Parameter>& trained, const Optimizer& optimizer) {
  Graph& graph = step.graph;
  ApplyGradients update{optimizer};
  int64_t size = 0;
  for (const Parameter& parameter : trained) {
    const TensorType type = graph.type(parameter.value);
    update.segments.push_back({size, type.elements(), parameter.role == Parameter::Role::kWeight});
    size += round_up(type.bytes(), kAlignment) / size_of(type.dtype);
  }

  const std::vector<std::string_view> slots = optimizer.slots();
  const auto arena = [&](const char* name, const Shape& shape) {
    step.store.add(name, {DType::kF32, shape});
    return graph.load(name, {DType::kF32, shape});
  };
  const Values inputs{arena(kWeights, {size}), arena(kGradients, {size}), arena(kSlots, {std::ssize(slots), size}),
                      graph.load(kLearningRate, {DType::kF32, {}})};
  for (size_t i = 0; i < trained.size(); ++i) {
    const auto& [name, shape] = std::tie(trained[i].name, trained[i].shape);
    const int64_t offset = update.segments[i].offset;
    step.store.add_view(name, shape, kWeights, offset);
    step.store.add_view(gradient_name(name), shape, kGradients, offset);
    for (int64_t slot = 0; slot < std::ssize(slots); ++slot) {
      step.store.add_view(slot_name(name, slots[slot]), shape, kSlots, slot * size + offset);
    }
  }

  const Values outputs = graph.add("optimizer", std::move(update), inputs);
  graph.store(outputs[0], kWeights);
  graph.store(outputs[1], kSlots);
  graph.store(outputs[2], kL2Loss);
}

}  // namespace

StepGraph training_step(Network network, const Optimizer& optimizer, bool fused) {
  StepGraph step{std::move(network.graph), std::move(network.parameters)};
  Graph& graph = step.graph;
  graph.store(network.logits, kLogits);
  if (fused) fuse(graph);

  const Value labels = graph.load(kLabels, {DType::kI32, {graph.type(network.logits).rows()}});
  const Values loss = graph.add("loss", SoftmaxLoss{}, {network.logits, labels});
  graph.store(loss[0], kScores);

  std::vector<Parameter> trained;
  Values sources;
  for (const Parameter& parameter : step.parameters | std::views::reverse) {
    if (!parameter.is_trained()) continue;
    trained.push_back(parameter);
    sources.push_back(parameter.value);
  }
  const Values gradients = add_gradients(graph, network.logits, loss[1], sources);
  for (size_t i = 0; i < trained.size(); ++i) graph.store(gradients[i], gradient_name(trained[i].name));
  remove_dead_nodes(graph);
  if (fused) fuse(graph);

  append_update(step, trained, optimizer);
  return step;
}

}  // namespace cnnbench
