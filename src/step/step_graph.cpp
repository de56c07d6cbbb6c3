#include "step/step_graph.h"

#include <ranges>

#include "graph/memory_plan.h"
#include "graph/passes.h"
#include "graph/recomputation.h"
#include "step/exchange.h"

namespace cnnbench {
namespace {

// What the passes work on.
struct Step {
  Network& network;
  Phase phase;
  const StepOptions& options;
  const Backend& backend;
  const KernelChoices& choices;
  StoreMap& store;
  Graph& graph = network.graph;

  // A pass leaves these for later ones.
  Value backward_scale;
  Value update_scale;
  Value dlogits;
  std::vector<Segment> segments;
  KernelChoices rewrites;
};

// Returns the loss scale times a stored factor, which is left out if it is 1.
Value scale_times(Graph& graph, const std::string& name, float factor) {
  const Value scale = graph.load(kLossScale, {DType::kF32, {}});
  if (factor == 1) return scale;
  const Value product = graph.apply("loss_scale", Cast{DType::kF32}, {scale, graph.load(name, {DType::kF32, {}})});
  graph.store(product, name + "/times_loss_scale");  // It may be read in another stage.
  return product;
}

// Returns the trained parameters in the order that the backward pass finishes their gradients.
auto trained_parameters(const Network& network) {
  return network.parameters | std::views::reverse | std::views::filter(&Parameter::is_trained);
}

Values trained_values(const Step& step) {
  Values values;
  if (step.phase == Phase::kInference) return values;
  for (const Parameter& parameter : trained_parameters(step.network)) values.push_back(parameter.value);
  return values;
}

void add_loss(Step& step) {
  Graph& graph = step.graph;
  const Value logits = step.network.logits;
  const bool trains = step.phase == Phase::kTraining;
  graph.store(logits, in_phase(step.phase, kLogits));
  Values inputs{logits, graph.load(in_phase(step.phase, kLabels), {DType::kI32, {graph.type(logits).rows()}})};
  if (trains) inputs.push_back(step.backward_scale = scale_times(graph, kBackwardShare, step.options.backward_share));
  if (trains && step.options.weighs_classes)
    inputs.push_back(graph.load(kClassWeights, {DType::kF32, {graph.type(logits).channels()}}));
  graph.add("loss", SoftmaxLoss{trains ? step.options.label_smoothing : 0}, inputs);
  graph.store(graph.nodes().back()[SoftmaxLoss::kScores], in_phase(step.phase, kScores));
  step.dlogits = graph.nodes().back()[SoftmaxLoss::kDlogits];
}

void fuse_ops(Step& step) {
  if (step.backend.wants_fusion()) fuse(step.graph, trained_values(step));
}

void fuse_int8_ops(Step& step) {
  if (step.backend.wants_fusion()) fuse_quantized(step.graph);
}

void share_norm_statistics(Step& step) {
  if (step.backend.wants_fusion()) share_statistics(step.graph);
}

void split_norms(Step& step) {
  if (step.backend.wants_split_norms()) split_batch_norms(step.graph);
}

void fold_norms(Step& step) {
  if (step.backend.wants_fusion()) fold_batch_norms(step.graph);
}

void add_backward_pass(Step& step) {
  const Values sources = trained_values(step);
  const Values gradients = add_gradients(step.graph, step.network.logits, step.dlogits, sources);
  for (size_t i = 0; i < sources.size(); ++i)
    step.graph.store(storable(step.graph, gradients[i]), gradient_name(step.graph.name(sources[i])));
  remove_dead_nodes(step.graph);
}

// Makes each trained parameter, its gradient and its slots views into the flat arenas.
void lay_out_arenas(Step& step) {
  int64_t size = 0;
  for (const Parameter& parameter : trained_parameters(step.network)) {
    const TensorType type = step.graph.type(parameter.value);
    step.segments.push_back({size, type.elements(), parameter.role == Parameter::Role::kWeight,
                             parameter.shape.size() > 1, parameter.is_in_last_layer()});
    size += round_up(type.bytes(), kAlignment) / size_of(type.dtype);
  }
  StoreMap& store = step.store;
  const std::vector<Optimizer::Slot> slots = step.options.optimizer.slots();
  for (const char* arena : {kWeights, kGradients}) store.add(arena, {DType::kF32, {size}});
  store.add(kSlots, {DType::kF32, {std::ssize(slots), size}});
  store.add(kPosition, {DType::kI64, {}});  // The trainer sets it even where no dropout reads it.
  for (auto segment = step.segments.begin(); const Parameter& parameter : trained_parameters(step.network)) {
    const int64_t offset = segment++->offset;
    store.add_view(parameter.name, parameter.shape, kWeights, offset);
    store.add_view(gradient_name(parameter.name), parameter.shape, kGradients, offset);
    for (int64_t slot = 0; slot < std::ssize(slots); ++slot)
      store.add_view(slot_name(parameter.name, slots[slot].name), parameter.shape, kSlots, slot * size + offset);
  }
}

// Each part of a step runs the first stage, and only the last part runs the others. See Trainer::train_part.
void accumulate_gradients(Step& step) {
  if (step.options.parts == 1) return;
  Graph& graph = step.graph;
  StoreMap& store = step.store;
  const TensorType type = store.at(kGradients).type;
  const Value sum = graph.apply("gradients", Add{}, {graph.load(kGradientSum, type), graph.load(kGradients, type)});
  graph.store(sum, kGradientSum);
  graph.begin_stage(Stage::kExchange);
  graph.store(graph.apply("gradients", Cast{DType::kF32}, {sum}), kGradients);

  for (const Parameter& parameter : step.network.parameters) {
    if (parameter.is_moving_statistic()) store.add(of_part(parameter.name, 0), graph.type(parameter.value));
  }
  for (int64_t part = 0; part < step.options.parts && step.options.repeats_images; ++part)
    store.add(of_part(kImages, part), graph.type(step.network.images));
}

void exchange_gradients(Step& step) {
  step.graph.begin_stage(Stage::kExchange);
  step.update_scale = scale_times(step.graph, kGradientDivisor, step.options.gradient_divisor);
  if (!step.options.exchanges) return;
  const Collective* collective = step.backend.collective;
  add_exchange(step.graph, step.store, collective == nullptr || collective->is_queued(),
               step.options.is_compact ? std::optional(step.backward_scale) : std::nullopt);
}

void add_update(Step& step) {
  Graph& graph = step.graph;
  graph.begin_stage(Stage::kUpdate);
  const auto arena = [&](const char* name) { return graph.load(name, step.store.at(name).type); };
  const auto store_all = [&](const Values& values, const std::vector<const char*>& names) {
    for (size_t i = 0; i < names.size(); ++i) graph.store(values[i], names[i]);
  };
  Values inputs{arena(kWeights),
                arena(kGradients),
                arena(kSlots),
                graph.load(kLearningRates, {DType::kF32, {2}}),
                graph.load(kUpdates, {DType::kI64, {}}),
                step.update_scale};
  const std::optional<int64_t> interval = step.options.scale_interval;
  if (interval) inputs.push_back(graph.apply("loss_scale", AllFinite{}, {arena(kGradients)}));
  store_all(graph.add("optimizer", ApplyGradients{step.options.optimizer, step.segments}, inputs),
            {kWeights, kSlots, kUpdates, kL2Loss});
  if (!interval) return;
  const Values state{graph.load(kLossScale, {DType::kF32, {}}), graph.load(kGoodSteps, {DType::kI64, {}}),
                     inputs.back()};
  store_all(graph.add("loss_scale", UpdateLossScale{*interval}, state), {kLossScale, kGoodSteps});
}

void average_parameters(Step& step) {
  if (!step.options.averages) return;
  Graph& graph = step.graph;
  const Value decay = graph.load(kAverageDecay, {DType::kF32, {}});
  const auto average = [&](const std::string& name, const std::string& values, const TensorType& type) {
    step.store.add(average_name(name), type);
    const Values inputs{graph.load(average_name(name), type), graph.load(values, type), decay};
    graph.store(graph.apply("average", MovingAverage{}, inputs), average_name(name));
  };
  average(kWeights, kWeights, step.store.at(kWeights).type);
  for (auto segment = step.segments.begin(); const Parameter& parameter : trained_parameters(step.network))
    step.store.add_view(average_name(parameter.name), parameter.shape, average_name(kWeights), segment++->offset);
  for (const Parameter& parameter : step.network.parameters) {
    if (!parameter.is_moving_statistic()) continue;
    average(parameter.name, step.options.parts > 1 ? of_part(parameter.name, 0) : parameter.name,
            graph.type(parameter.value));
  }
}

void read_averages(Step& step) {
  for (const Parameter& parameter : step.network.parameters) {
    if (step.options.averages && parameter.changes())
      step.graph.redirect(parameter.value, average_name(parameter.name));
  }
}

void make_chosen_rewrites(Step& step) { step.rewrites = apply_rewrites(step.graph, step.backend, step.choices); }

void recompute(Step& step) {
  if (!step.options.recomputes) return;
  const std::vector<Node>& nodes = step.graph.nodes();
  const auto is_loss = [](const Node& node) { return std::holds_alternative<SoftmaxLoss>(node.op); };
  recompute_activations(step.graph, std::ranges::find_if(nodes, is_loss) - nodes.begin() + 1);
}

// Fusion comes before the backward pass, so that a fused op's own rule gives its gradient. It comes again for the sums
// that the backward pass makes. Rewrites come before the exchange, as some make more ops read a replica's own
// gradients.
using Passes = std::vector<void (*)(Step&)>;
const Passes kTrainingPasses{add_loss,
                             fold_norms,
                             fuse_ops,
                             add_backward_pass,
                             fuse_ops,
                             share_norm_statistics,
                             split_norms,
                             make_chosen_rewrites,
                             recompute,
                             lay_out_arenas,
                             accumulate_gradients,
                             exchange_gradients,
                             add_update,
                             average_parameters};
const Passes kInferencePasses{read_averages, add_loss, fuse_int8_ops, fuse_ops, fold_norms, make_chosen_rewrites};

}  // namespace

Program compile_step(Network& network, Phase phase, const StepOptions& options, const Backend& backend,
                     const KernelChoices& choices, StoreMap& store) {
  Step step{network, phase, options, backend, choices, store};
  for (const auto pass : phase == Phase::kTraining ? kTrainingPasses : kInferencePasses) pass(step);
  Program program = compile(step.graph, backend, choices, store);
  program.choices.merge(step.rewrites);
  return program;
}

}  // namespace cnnbench
