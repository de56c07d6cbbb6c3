#include "train/step_graph.h"

#include <ranges>

#include "graph/memory_plan.h"
#include "graph/passes.h"

namespace cnnbench {
namespace {

// The loss scale times a stored factor.
Value scale_times(Graph& graph, Value loss_scale, const char* factor) {
  return graph.apply("loss_scale", Cast{DType::kF32}, {loss_scale, graph.load(factor, {DType::kF32, {}})});
}

void append_update(Graph& graph, const std::vector<Parameter>& trained, const StepOptions& options, Value loss_scale,
                   StoreMap& store) {
  const Optimizer& optimizer = options.optimizer;
  ApplyGradients update{optimizer};
  int64_t size = 0;
  for (const Parameter& parameter : trained) {
    const TensorType type = graph.type(parameter.value);
    update.segments.push_back(
        {size, type.elements(), parameter.role == Parameter::Role::kWeight, parameter.shape.size() > 1});
    size += round_up(type.bytes(), kAlignment) / size_of(type.dtype);
  }

  const std::vector<Optimizer::Slot> slots = optimizer.slots();
  const auto arena = [&](const char* name, const Shape& shape) {
    store.add(name, {DType::kF32, shape});
    return graph.load(name, {DType::kF32, shape});
  };
  Values inputs{arena(kWeights, {size}),
                arena(kGradients, {size}),
                arena(kSlots, {std::ssize(slots), size}),
                graph.load(kLearningRate, {DType::kF32, {}}),
                graph.load(kUpdates, {DType::kI64, {}}),
                options.gradient_divisor == 1 ? loss_scale : scale_times(graph, loss_scale, kGradientDivisor)};
  for (size_t i = 0; i < trained.size(); ++i) {
    const auto& [name, shape] = std::tie(trained[i].name, trained[i].shape);
    const int64_t offset = update.segments[i].offset;
    store.add_view(name, shape, kWeights, offset);
    store.add_view(gradient_name(name), shape, kGradients, offset);
    for (int64_t slot = 0; slot < std::ssize(slots); ++slot) {
      store.add_view(slot_name(name, slots[slot].name), shape, kSlots, slot * size + offset);
    }
  }

  if (options.scale_interval)
    inputs.push_back(graph.apply("loss_scale", AllFinite{}, {inputs[ApplyGradients::kGradients]}));
  const auto store_all = [&](const Values& values, const std::vector<const char*>& names) {
    for (size_t i = 0; i < names.size(); ++i) graph.store(values[i], names[i]);
  };
  store_all(graph.add("optimizer", std::move(update), inputs), {kWeights, kSlots, kUpdates, kL2Loss});
  if (options.scale_interval) {
    const Value good_steps = graph.load(kGoodSteps, {DType::kI64, {}});
    store_all(
        graph.add("loss_scale", UpdateLossScale{*options.scale_interval}, {loss_scale, good_steps, inputs.back()}),
        {kLossScale, kGoodSteps});
  }
}

// Stores the logits and their scores, and returns the gradient of the logits.
Value append_loss(Network& network, Phase phase, const SoftmaxLoss& loss, const Values& loss_scale) {
  Graph& graph = network.graph;
  graph.store(network.logits, in_phase(phase, kLogits));
  Values inputs{network.logits,
                graph.load(in_phase(phase, kLabels), {DType::kI32, {graph.type(network.logits).rows()}})};
  inputs.insert(inputs.end(), loss_scale.begin(), loss_scale.end());
  const Values outputs = graph.add("loss", loss, inputs);
  graph.store(outputs[0], in_phase(phase, kScores));
  return outputs[1];
}

}  // namespace

Graph inference_step(Network network, bool fused) {
  append_loss(network, Phase::kInference, {}, {});
  if (fused) {
    fuse(network.graph);
    fold_batch_norms(network.graph);
  }
  return std::move(network.graph);
}

Graph training_step(Network network, const StepOptions& options, bool fused, StoreMap& store) {
  Graph& graph = network.graph;
  const Value loss_scale = graph.load(kLossScale, {DType::kF32, {}});
  Value backward_scale = loss_scale;
  if (options.backward_share != 1) {
    backward_scale = scale_times(graph, loss_scale, kBackwardShare);
    graph.store(backward_scale, kBackwardScale);
  }
  const Value dlogits = append_loss(network, Phase::kTraining, {options.label_smoothing}, {backward_scale});
  if (fused) fuse(graph);

  std::vector<Parameter> trained;
  Values sources;
  for (const Parameter& parameter : network.parameters | std::views::reverse) {
    if (!parameter.is_trained()) continue;
    trained.push_back(parameter);
    sources.push_back(parameter.value);
  }
  const Values gradients = add_gradients(graph, network.logits, dlogits, sources);
  for (size_t i = 0; i < trained.size(); ++i) graph.store(gradients[i], gradient_name(trained[i].name));
  remove_dead_nodes(graph);
  if (fused) fuse(graph);

  append_update(graph, trained, options, loss_scale, store);
  store.add(kPosition, {DType::kI64, {}});  // Also where no dropout reads it.
  return std::move(graph);
}

}  // namespace cnnbench
