#include "check/trials.h"

#include <algorithm>
#include <cmath>

#include "check/cases.h"
#include "check/fusion_trials.h"
#include "check/int8_trials.h"
#include "graph/passes.h"
#include "ops/expr.h"

namespace cnnbench {
namespace {

using NamedTypes = std::vector<std::pair<const char*, TensorType>>;

// Returns a graph of one op, with each of its outputs stored. Outputs that have no name here get a number.
Graph graph_of(const Op& op, const NamedTypes& inputs, const std::vector<std::string>& names = {}) {
  Graph graph;
  Values loaded;
  for (const auto& [name, type] : inputs) loaded.push_back(graph.load(name, type));
  for (size_t i = 0; const Value output : graph.add("trial", op, loaded))
    graph.store(output, i < names.size() ? names[i++] : fmt::format("output{}", output.id));
  return graph;
}

class TrialList {
 public:
  explicit TrialList(const TrialOptions& options) : options_(options) {}

  // `roundings` multiplies the rounding error that a single op is allowed.
  Trial& add(std::string name, Graph graph, double roundings = 1) {
    const DType exact_in = options_.tf32 ? DType::kF16 : options_.dtype;
    double tolerance = roundings * tolerance_for(options_.dtype);
    if (options_.on_gpu && std::ranges::any_of(graph.nodes(), [](const Node& node) { return flops_of(node.op) > 0; })) {
      // cuDNN may use Winograd's method in fp32. In 16 bits it rounds before adding the bias, and rounds filter
      // gradients.
      tolerance = roundings * (exact_in == DType::kF32 ? 16 : 2) * tolerance_for(exact_in);
    }
    Tensors inputs = random_inputs(graph, exact_in);
    for (const char* squares : {"variance", "shortcut_variance", "slots"}) {
      if (!inputs.contains(squares)) continue;
      for (double& value : inputs[squares]) value = std::abs(value) + 0.25;
    }
    if (inputs.contains("y")) {  // It is the result of a ReLU.
      for (double& value : inputs["y"]) value = std::max(value, 0.0);
    }
    return trials.emplace_back(std::move(name), std::move(graph), std::move(inputs), tolerance);
  }

  Trial& add_op(std::string name, const Op& op, const NamedTypes& inputs, double roundings = 1) {
    return add(std::move(name), graph_of(op, inputs), roundings);
  }

  std::vector<Trial> trials;

 private:
  TrialOptions options_;
};

void add_fused_convolutions(TrialList& list, DType dtype) {
  for (const auto& [size, stride] : {std::pair{1, 1}, {3, 1}, {3, 2}}) {
    const TensorType x{dtype, {2, 8, 8, 32}};
    const ConvolutionShape shape{{x, size, stride, Padding::kSymmetric}, 32, 64};
    const TensorType filter{DType::kF32, shape.filter_shape()}, dy{dtype, shape.output_shape()};
    const TensorType vector{DType::kF32, {32}};
    const InputNorm norm{1e-3F, Activation::kRelu};
    const auto add = [&](const char* name, const Op& op, NamedTypes inputs, std::optional<NamedTypes> after_norm) {
      if (after_norm) {
        for (const char* input : {"gamma", "beta", "mean", "variance"}) inputs.emplace_back(input, vector);
        inputs.insert(inputs.end(), after_norm->begin(), after_norm->end());
      }
      list.add_op(fmt::format("{}_{}x{}_by_{}", name, size, size, stride), op, inputs, 2);
    };
    const NamedTypes forward{{"x", x}, {"filter", filter}}, backward{{"dy", dy}, {"filter", filter}, {"x", x}};
    add("chain_forward", FusedConvolution{shape, norm}, forward, NamedTypes());
    add("chain_filter_gradient", FusedGradFilter{shape, norm}, {{"x", x}, {"dy", dy}}, NamedTypes());
    add("chain_input_gradient", FusedGradInput{shape, norm}, backward, NamedTypes());
    add("chain_statistics", FusedConvolution{shape}, forward, std::nullopt);
    add("residual_gradient", FusedGradInput{shape, norm, true, true}, backward, NamedTypes{{"y", x}, {"addend", x}});
    add("bypassed_gradient", FusedGradInput{.shape = shape, .norm = norm, .bypassed = true}, backward,
        NamedTypes{{"bypass", {dtype, {2, 8, 8, 40}}}});
    add("masked_gradient", MaskedGradInput{shape, Activation::kRelu}, backward, std::nullopt);
  }
}

// The pictures are wider than a GPU's strips, and the padding is even for one filter and uneven for the other.
void add_fused_depthwise(TrialList& list, DType dtype) {
  for (const auto& [size, stride, activation] : {std::tuple{3, 1, Activation::kRelu6},
                                                 {3, 2, Activation::kSilu},
                                                 {5, 1, Activation::kSilu},
                                                 {5, 2, Activation::kHardSwish}}) {
    const TensorType x{dtype, {3, 8, 18, 40}}, vector{DType::kF32, {40}};
    const ConvolutionShape shape{{x, size, stride, size == 3 ? Padding::kSymmetric : Padding::kSame}, 40, 40, 40};
    const NamedTypes::value_type filter{"filter", {DType::kF32, shape.filter_shape()}},
        dy{"dy", {dtype, shape.output_shape()}};
    const InputNorm norm{1e-3F, activation};
    const auto add = [&](const char* name, const Op& op, NamedTypes inputs, bool has_norm = true) {
      for (const char* input : {"gamma", "beta", "mean", "variance"}) {
        if (has_norm) inputs.emplace_back(input, vector);
      }
      list.add_op(fmt::format("depthwise_{}_{}x{}_by_{}", name, size, size, stride), op, inputs, 2);
    };
    add("statistics", FusedConvolution{shape}, {{"x", x}, filter}, false);
    add("forward", FusedConvolution{shape, norm}, {{"x", x}, filter});
    add("filter_gradient", FusedGradFilter{shape, norm}, {{"x", x}, dy});
    add("input_gradient", FusedGradInput{shape, norm}, {dy, filter, {"x", x}});
    add("both_gradients", FusedGradInput{.shape = shape, .norm = norm, .gives_dfilter = true}, {dy, filter, {"x", x}});
  }
}

// The ops around the end of a residual block, and the other fused norms.
void add_fused_norms(TrialList& list, DType dtype) {
  const TensorType x{dtype, {2, 8, 8, 32}}, vector{DType::kF32, {32}};
  const ConvolutionShape shape{{x, 1, 1, Padding::kValid}, 32, 64};
  const NamedTypes::value_type filter{"filter", {DType::kF32, shape.filter_shape()}};
  const NamedTypes norm{{"x", x}, {"gamma", vector}, {"beta", vector}, {"mean", vector}, {"variance", vector}};
  const NamedTypes shortcut{{"residual", x},
                            {"shortcut_gamma", vector},
                            {"shortcut_beta", vector},
                            {"shortcut_mean", vector},
                            {"shortcut_variance", vector}};
  const auto all_of = [](std::initializer_list<NamedTypes> lists) {
    NamedTypes all;
    for (const NamedTypes& some : lists) all.insert(all.end(), some.begin(), some.end());
    return all;
  };
  list.add_op("chain_residual_on_load", ResidualOnLoad{{1e-3F}, shape}, all_of({norm, {shortcut[0], filter}}), 2);
  list.add_op("chain_projection_on_load", ResidualOnLoad{{1e-3F, true}, shape}, all_of({norm, shortcut, {filter}}), 2);
  const FusedGradInput gradient{shape, {1e-3F, Activation::kRelu}, true};
  const NamedTypes backward = all_of({{{"dy", {dtype, shape.output_shape()}}, filter}, norm, {{"y", x}}});
  list.add_op("chain_residual_gradient", gradient, backward, 2);
  list.add_op("chain_projection_gradient", ProjectionGrad{1e-3F, gradient}, all_of({backward, shortcut}), 2);

  const TensorType picture{dtype, {2, 16, 16, 3}};
  const ConvolutionShape stem{{picture, 7, 2, Padding::kSymmetric}, 3, 64};
  list.add_op("chain_stem", FusedConvolution{stem}, {{"x", picture}, {"filter", {DType::kF32, stem.filter_shape()}}},
              2);
  list.add_op("bias_gradient_after_gelu", BiasGrad{Activation::kGelu}, {{"dy", x}, {"x", x}});
  for (auto& [name, graph] : fused_norm_graphs(dtype)) list.add(name, std::move(graph), 2);
}

void add_inference_fusions(TrialList& list, DType dtype) {
  const TensorType x{dtype, {2, 9, 15, 12}}, bias{DType::kF32, {40}};
  const auto filter_of = [](const ConvolutionShape& shape) { return TensorType{DType::kF32, shape.filter_shape()}; };
  for (const int64_t stride : {1, 2}) {
    const ConvolutionShape full{{x, 3, stride, Padding::kSymmetric}, 12, 40},
        pointwise{{x, 1, 1, Padding::kValid}, 12, 40};
    const ConvolutionShape depthwise{full.window, 40, 40, 40};
    list.add_op(fmt::format("conv_with_residual_by_{}", stride), ResidualConvolution{full, Activation::kRelu},
                {{"x", x}, {"filter", filter_of(full)}, {"bias", bias}, {"residual", {dtype, full.output_shape()}}}, 2);
    const TensorType gates{dtype, {2, 1, 1, 12}};
    NamedTypes gated{{"x", x}, {"filter", filter_of(pointwise)}, {"bias", bias}, {"gates", gates}};
    if (stride == 2) gated.push_back({"residual", {dtype, pointwise.output_shape()}});
    list.add_op(stride == 2 ? "gated_conv_with_residual" : "gated_conv",
                GatedConvolution{pointwise, Activation::kRelu, stride == 2}, gated, 2);
    const Activation activation = stride == 1 ? Activation::kSilu : Activation::kRelu6;
    list.add_op(fmt::format("expanded_depthwise_by_{}", stride),
                ExpandedDepthwise{{pointwise, true, activation}, {depthwise, true, activation}},
                {{"x", x},
                 {"filter", filter_of(depthwise)},
                 {"bias", bias},
                 {"first_filter", filter_of(pointwise)},
                 {"first_bias", bias}},
                2);
  }
}

// The ops that leave the second pass of a batch norm's gradient to others, and those that do it.
void add_deferred_gradients(TrialList& list, DType dtype) {
  const TensorType x{dtype, {2, 6, 9, 24}}, vector{DType::kF32, {24}};
  const ConvolutionShape shape{{x, 3, 1, Padding::kSame}, 24, 24, 24};
  const auto with_vectors = [&](NamedTypes inputs, std::initializer_list<const char*> names) {
    for (const char* name : names) inputs.emplace_back(name, vector);
    return inputs;
  };
  const auto norm = {"gamma", "beta", "mean", "variance"};
  list.add_op("deferred_gradient", BatchNormGrad{.epsilon = 1e-3F, .activation = Activation::kRelu, .defers = true},
              with_vectors({{"dy", x}, {"x", x}}, norm));
  NamedTypes with_residual = with_vectors({{"dy", x}, {"x", x}}, norm);
  with_residual.emplace_back("y", x);
  list.add_op("deferred_residual_gradient",
              BatchNormGrad{.epsilon = 1e-3F, .activation = Activation::kRelu, .residual = true, .defers = true},
              with_residual);
  NamedTypes inputs = with_vectors({{"dy", x}, {"filter", {DType::kF32, shape.filter_shape()}}, {"x", x}}, norm);
  inputs.emplace_back("y", x);
  const FusedGradInput both{.shape = shape, .norm = {1e-3F, Activation::kSilu}, .defers = true, .gives_dfilter = true};
  list.add_op("both_gradients_on_load", GradientOnLoad{1e-3F, both},
              with_vectors(inputs, {"gamma_of_y", "mean_of_y", "variance", "dgamma", "dbeta"}), 2);
}

void add_fused_excitations(TrialList& list, DType dtype) {
  const TensorType x{dtype, {3, 9, 5, 21}}, gate{dtype, {3, 1, 1, 21}};
  for (const Activation activation : {Activation::kRelu, Activation::kSilu}) {
    const InputNorm norm{1e-3F, activation};
    const auto add = [&](const char* name, const Op& op, NamedTypes inputs) {
      for (const char* input : {"gamma", "beta", "mean", "variance"}) inputs.push_back({input, {DType::kF32, {21}}});
      list.add_op(fmt::format("{}_after_{}", name, activation), op, inputs, 2);
    };
    add("squeeze", FusedSqueeze{norm}, {{"x", x}});
    add("excite", FusedExcite{norm}, {{"x", x}, {"gate", gate}});
    add("gate_gradient", FusedGateGrad{norm}, {{"x", x}, {"dy", x}});
    add("excite_gradient", FusedExciteGrad{norm}, {{"dy", x}, {"gate", gate}, {"dmean", gate}, {"x", x}});
  }
}

// Covers each function of each primitive, and each way to broadcast or reduce.
void add_primitives(TrialList& list) {
  Graph graph;
  const Expr x(graph, graph.load("x", {DType::kF32, {5, 300}}));
  const Expr row = x.apply(View{64, {1, 300}}), column = x.apply(Reduce{Reduce::Function::kMax, 5, 1});
  for (const Expr& result : {log(exp(x) + 2) * row, pow(x * x + 1, -0.75) / column, clip(x, -0.5, 0.25) - sum_all(x),
                             greater(x, row) + equal(x, column), sum_each_column(x), sum_each_row(x),
                             greater(sum_all(x * x), sum_all(x)).apply(Select{}, {x, 2 * x})})
    graph.store(result.value(), fmt::format("result{}", result.value().id));
  list.add("primitives", graph);
  const AttentionShape s{2, 5, 3, 7};
  list.add_op("batched_product",
              BatchedProduct{s.batch, s.heads, s.scores().transposed(), s.input(s.kKeys), s.output(), s.width()},
              {{"a", {DType::kF32, {30, 5}}}, {"b", {DType::kF32, {10, 63}}}});
}

void add_updates(TrialList& list) {
  using Rule = Optimizer::Rule;
  // This has more tensors than fit in one GPU launch, and some that span several blocks.
  std::vector<Segment> segments{{0, 5, true}, {64, 20001, true, true}, {20096, 4099, false, true}};
  for (int64_t i = 0; i < 110; ++i) segments.push_back({24200 + 8 * i, 7, i % 2 == 0, i % 3 == 0, i % 5 < 2});
  for (const Rule rule : {Rule::kSgd, Rule::kMomentum, Rule::kRmsProp, Rule::kAdam, Rule::kLars}) {
    const ApplyGradients update{{.rule = rule,
                                 .decay = 0.9F,
                                 .epsilon = 0.1F,
                                 .weight_decay = 0.1F,
                                 .clip = 0.2F,
                                 .decoupled_decay = rule == Rule::kAdam ? 0.3F : 0},
                                segments};
    Trial& trial = list.add(std::string(update.label()), update_graph(update, 25100));
    trial.inputs["scale"] = {4};
    trial.inputs["updates"] = {3};
    trial.inputs["good"] = {rule == Rule::kAdam ? 2.0 : 0};
    if (rule != Rule::kMomentum) continue;
    Trial overflow = trial;
    overflow.name = "overflow";
    overflow.inputs["gradients"][20000] = INFINITY;
    list.trials.push_back(std::move(overflow));
  }
  const TensorType arena{DType::kF32, {25101}};
  list.add_op("moving_average", MovingAverage{}, {{"average", arena}, {"values", arena}, {"decay", {}}});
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
  constexpr std::array<Case, 3> kTransformed{{
      {"conv_for_strassen", [](CaseBuilder& b) { return b.conv({2, 3, 5, 128}, 160, 1, 1, Padding::kSame); }},
      {"conv_for_winograd_1x7", [](CaseBuilder& b) { return b.conv({2, 4, 9, 16}, 24, {1, 7}, 1, Padding::kSame); }},
      {"conv_for_winograd_by_2", [](CaseBuilder& b) { return b.conv({1, 10, 20, 8}, 24, 3, 2, Padding::kSame); }},
  }};
  for (const Case& test : kTransformed) list.add(test.name, with_gradients(test, dtype, options.fused));
  list.add("inference", inference_graph(dtype, options.fused), 2);

  const TensorType x{dtype, {2, 3, 5, 24}}, vector{DType::kF32, {24}};
  list.add_op("moments", Moments{}, {{"x", x}});
  if (options.fused) {
    const ConvolutionShape shape{{x, 3, 1, Padding::kSame}, 24, 24};
    list.add_op("conv_bias_silu", Convolution{shape, true, Activation::kSilu},
                {{"x", x}, {"filter", {DType::kF32, shape.filter_shape()}}, {"bias", vector}});
    list.add_op("silu_with_given_statistics", BatchNormInference{1e-3F, Activation::kSilu},
                {{"x", x}, {"gamma", vector}, {"beta", vector}, {"mean", vector}, {"variance", vector}});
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
  list.add_op("loss_with_class_weights", SoftmaxLoss{0.1F},
              {{"logits", {dtype, {5, 1, 1, 24}}}, {"labels", {DType::kI32, {5}}}, {"scale", {}}, {"weights", vector}})
      .inputs["labels"] = {0, 2, -1, 23, 2};
  const size_t required = list.trials.size();
  for (const auto add : {add_fused_convolutions, add_fused_depthwise, add_fused_norms, add_fused_excitations,
                         add_deferred_gradients, add_inference_fusions}) {
    if (options.fused) add(list, dtype);
  }
  if (dtype == DType::kF32 && !options.on_gpu) std::ranges::move(int8_trials(), std::back_inserter(list.trials));
  for (Trial& trial : std::span(list.trials).subspan(required)) trial.is_optional = true;
  if (dtype == DType::kF32) add_primitives(list), add_updates(list);
  return std::move(list.trials);
}

bool is_skipped(const Backend& backend, const Trial& trial) {
  const auto has_kernel = [&](const Node& node) {
    const OpSignature signature = signature_of(trial.graph, node);
    return signature.is<View>() || make_kernel(signature, backend).has_value();
  };
  return trial.is_optional && !std::ranges::all_of(trial.graph.nodes(), has_kernel);
}

std::optional<std::string> fault_in(Backend& backend, const Trial& trial) {
  if (is_skipped(backend, trial)) return std::nullopt;
  const auto& [name, graph, inputs, tolerance, is_optional] = trial;
  std::vector<KernelChoices> others;
  for (const Node& node : graph.nodes()) {
    const OpSignature signature = signature_of(graph, node);
    if (signature.is<View>()) continue;
    const std::vector<Candidate> candidates = candidates_for(signature, backend);
    if (candidates.empty()) return fmt::format("there is no kernel for {}", signature);
    for (const Candidate& candidate : std::span(candidates).subspan(1)) {
      if (candidate.make()) others.push_back({{key_of(signature), candidate.name}});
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
  return graph_of(SoftmaxLoss{smoothing},
                  {{"logits", {dtype, {batch, 1, 1, classes}}}, {"labels", {DType::kI32, {batch}}}, {"scale", {}}},
                  {"scores", "dlogits"});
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
                 load("rate", {std::ranges::max(update.segments, {}, &Segment::rate).rate + 1}),
                 load("updates", {}, DType::kI64), scale, finite});
  for (const Value value : graph.add("scale", UpdateLossScale{2}, {scale, load("good", {}, DType::kI64), finite}))
    outputs.push_back(value);
  const char* const names[] = {"weights", "slots", "updates", "l2", "scale", "good"};
  for (size_t i = 0; i < outputs.size(); ++i) graph.store(outputs[i], names[i]);
  return graph;
}

Graph statistics_graph(const UpdateMovingStatistics& update, int64_t channels) {
  const TensorType vector{DType::kF32, {channels}};
  return graph_of(update,
                  {{"moving_mean", vector}, {"moving_variance", vector}, {"mean", vector}, {"variance", vector}},
                  {"moving_mean", "moving_variance"});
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
    fuse(graph, {});
    fold_batch_norms(graph);
  }
  return graph;
}

}  // namespace cnnbench
