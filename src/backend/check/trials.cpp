#include "backend/check/trials.h"

#include <algorithm>
#include <cmath>

#include "backend/check/cases.h"
#include "graph/passes.h"

namespace cnnbench {
namespace {

class TrialList {
 public:
  explicit TrialList(const TrialOptions& options) : options_(options) {}

  // `roundings` is how many times more than a single op the graph may round.
  Trial& add(std::string name, Graph graph, double roundings = 1) {
    const DType exact_in = options_.tf32 ? DType::kF16 : options_.dtype;
    double tolerance = roundings * tolerance_for(options_.dtype);
    if (options_.on_gpu && std::ranges::any_of(graph.nodes(), [](const Node& node) { return flops_of(node.op) > 0; })) {
      // cuDNN may use Winograd's method in fp32. In 16 bits it rounds before the bias is added, and filters' gradients.
      tolerance = roundings * (exact_in == DType::kF32 ? 16 : 2) * tolerance_for(exact_in);
    }
    Tensors inputs = random_inputs(graph, exact_in);
    for (const char* squares : {"variance", "slots"}) {
      if (!inputs.contains(squares)) continue;
      for (double& value : inputs[squares]) value = std::abs(value) + 0.25;
    }
    return trials.emplace_back(std::move(name), std::move(graph), std::move(inputs), tolerance);
  }

  // One op, with each of its outputs stored.
  Trial& add_op(std::string name, const Op& op, const std::vector<std::pair<const char*, TensorType>>& inputs,
                double roundings = 1) {
    Graph graph;
    Values loaded;
    loaded.reserve(inputs.size());
    for (const auto& [input, type] : inputs) loaded.push_back(graph.load(input, type));
    for (const Value output : graph.add("trial", op, loaded)) graph.store(output, fmt::format("output{}", output.id));
    return add(std::move(name), std::move(graph), roundings);
  }

  std::vector<Trial> trials;

 private:
  TrialOptions options_;
};

void add_chains(TrialList& list, DType dtype) {
  for (const auto& [size, stride] : {std::pair{1, 1}, {3, 1}, {3, 2}}) {
    const TensorType x{dtype, {2, 8, 8, 32}};
    const ConvolutionShape shape{{x, size, stride, Padding::kSymmetric}, 32, 64};
    const TensorType filter{DType::kF32, shape.filter_shape()}, dy{dtype, shape.output_shape()};
    const TensorType vector{DType::kF32, {32}};
    const InputNorm norm{1e-3F, Activation::kRelu};
    const auto add = [&](const char* name, const Op& op, std::vector<std::pair<const char*, TensorType>> inputs) {
      for (const char* input : {"gamma", "beta", "mean", "variance"}) inputs.emplace_back(input, vector);
      list.add_op(fmt::format("{}_{}x{}_by_{}", name, size, size, stride), op, inputs, 2);
    };
    add("chain_forward", ChainedConvolution{shape, norm}, {{"x", x}, {"filter", filter}});
    add("chain_filter_gradient", ChainedGradFilter{shape, norm}, {{"x", x}, {"dy", dy}});
    add("chain_input_gradient", ChainedGradInput{shape, norm}, {{"dy", dy}, {"filter", filter}, {"x", x}});
    list.add_op(fmt::format("chain_statistics_{}x{}_by_{}", size, size, stride), ChainedConvolution{shape},
                {{"x", x}, {"filter", filter}}, 2);
    list.add_op(fmt::format("residual_gradient_{}x{}_by_{}", size, size, stride),
                ChainedGradInput{shape, norm, true, true},
                {{"dy", dy},
                 {"filter", filter},
                 {"x", x},
                 {"gamma", vector},
                 {"beta", vector},
                 {"mean", vector},
                 {"variance", vector},
                 {"y", x},
                 {"addend", x}},
                2);
    list.add_op(fmt::format("masked_gradient_{}x{}_by_{}", size, size, stride),
                MaskedGradInput{shape, Activation::kRelu}, {{"dy", dy}, {"filter", filter}, {"x", x}}, 2);
  }
}

void add_updates(TrialList& list) {
  using Rule = Optimizer::Rule;
  // More tensors than one launch on a GPU takes, and some that span several of its blocks.
  std::vector<Segment> segments{{0, 5, true}, {64, 20001, true, true}, {20096, 4099, false, true}};
  for (int64_t i = 0; i < 110; ++i) segments.push_back({24200 + 8 * i, 7, i % 2 == 0, i % 3 == 0});
  for (const Rule rule : {Rule::kSgd, Rule::kMomentum, Rule::kRmsProp, Rule::kAdam, Rule::kLars}) {
    const ApplyGradients update{{.rule = rule, .decay = 0.9F, .epsilon = 0.1F, .weight_decay = 0.1F, .clip = 0.2F},
                                segments};
    Trial& trial = list.add(std::string(update.type()), update_graph(update, 25100));
    trial.inputs["scale"] = {4};
    trial.inputs["updates"] = {3};
    trial.inputs["good"] = {rule == Rule::kAdam ? 2.0 : 0};
    if (rule != Rule::kMomentum) continue;
    Trial overflow = trial;
    overflow.name = "overflow";
    overflow.inputs["gradients"][20000] = INFINITY;
    list.trials.push_back(std::move(overflow));
  }
  list.add("moving_statistics", statistics_graph({.decay = 0.9, .samples = 4}, 300));
}

}  // namespace

double tolerance_for(DType dtype) { return dtype == DType::kBF16 ? 0x1p-7 : dtype == DType::kF16 ? 0x1p-10 : 0x1p-18; }

std::vector<Trial> kernel_trials(const TrialOptions& options) {
  const DType dtype = options.dtype;
  TrialList list(options);
  for (const Case& test : gradient_cases()) {
    Trial& trial = list.add(test.name, with_gradients(test, dtype, options.fused));
    if (trial.inputs.contains("position")) trial.inputs["position"] = {77};
  }
  const Case large{"", [](CaseBuilder& b) { return b.norm({5, 31, 9, 264}); }};
  list.add("norm_in_many_blocks", with_gradients(large, dtype, options.fused));
  list.add("inference", inference_graph(dtype, options.fused), 2);

  const TensorType x{dtype, {2, 3, 5, 24}}, vector{DType::kF32, {24}};
  if (options.fused) {
    list.add_op(
        "norm_with_given_statistics", BatchNormInference{1e-3F, Activation::kRelu, true},
        {{"x", x}, {"gamma", vector}, {"beta", vector}, {"mean", vector}, {"variance", vector}, {"residual", x}});
  }
  for (const bool divides : {false, true}) {
    list.add_op(divides ? "cast_and_divide" : "cast_and_multiply", Cast{dtype, divides},
                {{"x", {DType::kF32, {1, 37}}}, {"scale", {DType::kF32, {}}}})
        .inputs["scale"] = {4};
  }
  Trial& pixels =
      list.add_op("pixels", ScalePixels{{120, 110, 100}, {50, 60, 70}, dtype}, {{"x", {DType::kU8, {2, 9, 17, 3}}}});
  int byte = 0;
  for (double& value : pixels.inputs["x"]) value = byte++ % 256;
  for (const int64_t classes : {3, 1001}) {
    Trial& loss = list.add(fmt::format("loss_of_{}", classes), loss_graph(dtype, 5, classes, classes == 3 ? 0 : 0.1F));
    loss.inputs["labels"] = {0, 2, -1, 1, classes - 1.0};
  }
  const size_t required = list.trials.size();
  if (options.fused) add_chains(list, dtype);
  for (Trial& trial : std::span(list.trials).subspan(required)) trial.is_optional = true;
  if (dtype == DType::kF32) add_updates(list);
  return std::move(list.trials);
}

bool is_skipped(const Backend& backend, const Trial& trial) {
  return trial.is_optional &&
         std::ranges::none_of(backend.candidates(region_of(trial.graph, trial.graph.nodes()[0])),
                              [](const Candidate& candidate) { return candidate.make().has_value(); });
}

std::optional<std::string> fault_in(Backend& backend, const Trial& trial) {
  if (is_skipped(backend, trial)) return std::nullopt;
  const auto& [name, graph, inputs, tolerance, is_optional] = trial;
  std::vector<KernelChoices> others;
  for (const Node& node : graph.nodes()) {
    const Region region = region_of(graph, node);
    const std::vector<Candidate> candidates = backend.candidates(region);
    if (candidates.empty()) return "there is no kernel for " + key_of(region);
    for (const Candidate& candidate : std::span(candidates).subspan(1)) {
      if (candidate.make()) others.push_back({{key_of(region), candidate.name}});
    }
  }

  const Tensors expected = evaluate(*make_cpu_backend(KernelSet::kReference), graph, inputs);
  const auto difference = [&](const KernelChoices& choices, int runs) {
    return first_difference(evaluate(backend, graph, inputs, choices, runs), expected, tolerance);
  };
  if (auto fault = difference({}, 1)) return fault;
  if (auto fault = difference({}, 2)) return "in a second run, " + *fault;
  for (const KernelChoices& choices : others) {
    const auto& [key, candidate] = *choices.begin();
    if (auto fault = difference(choices, backend.can_record() ? 2 : 1))
      return fmt::format("with '{}' for {}, {}", candidate, key, *fault);
  }
  return std::nullopt;
}

Graph loss_graph(DType dtype, int64_t batch, int64_t classes, float smoothing) {
  Graph graph;
  const Values outputs =
      graph.add("loss", SoftmaxLoss{smoothing},
                {graph.load("logits", {dtype, {batch, 1, 1, classes}}), graph.load("labels", {DType::kI32, {batch}}),
                 graph.load("scale", {DType::kF32, {}})});
  graph.store(outputs[0], "scores");
  graph.store(outputs[1], "dlogits");
  return graph;
}

Graph update_graph(const ApplyGradients& update, int64_t size) {
  Graph graph;
  const auto load = [&](const char* name, const Shape& shape, DType dtype = DType::kF32) {
    return graph.load(name, {dtype, shape});
  };
  const Value gradients = load("gradients", {size});
  const Value scale = load("scale", {});
  const Value finite = graph.apply("scale", AllFinite{}, {gradients});
  Values outputs =
      graph.add("optimizer", update,
                {load("weights", {size}), gradients, load("slots", {std::ssize(update.optimizer.slots()), size}),
                 load("rate", {}), load("updates", {}, DType::kI64), scale, finite});
  for (const Value value : graph.add("scale", UpdateLossScale{2}, {scale, load("good", {}, DType::kI64), finite}))
    outputs.push_back(value);
  const char* const names[] = {"weights", "slots", "updates", "l2", "scale", "good"};
  for (size_t i = 0; i < outputs.size(); ++i) graph.store(outputs[i], names[i]);
  return graph;
}

Graph statistics_graph(const UpdateMovingStatistics& update, int64_t channels) {
  Graph graph;
  Values inputs;
  for (const char* name : {"moving_mean", "moving_variance", "mean", "variance"})
    inputs.push_back(graph.load(name, {DType::kF32, {channels}}));
  const Values outputs = graph.add("norm", update, inputs);
  graph.store(outputs[0], "moving_mean");
  graph.store(outputs[1], "moving_variance");
  return graph;
}

Graph inference_graph(DType dtype, bool fused) {
  Graph graph;
  const auto constant = [&](const char* name, const Shape& shape) {
    return graph.load(name, {DType::kF32, shape}, true);
  };
  Values norm{graph.load("x", {dtype, {2, 5, 5, 8}}), constant("gamma", {19}), constant("beta", {19}),
              constant("mean", {19}), constant("variance", {19})};
  const ConvolutionShape shape{{graph.type(norm[0]), 3, 1, Padding::kSame}, 8, 19};
  norm[0] = graph.apply("conv", Convolution{shape}, {norm[0], constant("filter", shape.filter_shape())});
  norm[0] = graph.apply("conv", BiasAdd{}, {norm[0], constant("bias", {19})});
  for (int i = 0; i < 2; ++i)
    norm[0] = graph.apply("norm", Activate{Activation::kRelu}, {graph.apply("norm", BatchNormInference{2}, norm)});
  graph.store(norm[0], "y");
  if (fused) {
    fuse(graph);
    fold_batch_norms(graph);
  }
  return graph;
}

}  // namespace cnnbench
