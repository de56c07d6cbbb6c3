#include <cmath>

#include "base/parallel.h"
#include "support/graphs.h"

// The ops around the backward pass: the loss, the optimiser and batch norm's moving statistics.
namespace cnnbench {
namespace {

// On every kernel set, instruction set and several thread counts.
void expect_everywhere(const Graph& graph, const Tensors& inputs, const Tensors& expected, double share) {
  for (const KernelSet kernels : {KernelSet::kReference, KernelSet::kLibrary, KernelSet::kTuned}) {
    for (const int threads : {1, 5, 2}) {
      set_thread_count(threads);
      for_each_instruction_set(
          [&] { EXPECT_TRUE(all_close(evaluate(*make_cpu_backend(kernels), graph, inputs), expected, share)); });
    }
  }
}

Tensors on_reference(const Graph& graph, const Tensors& inputs) {
  return evaluate(*make_cpu_backend(KernelSet::kReference), graph, inputs);
}

TEST(SoftmaxLoss, GradientMatchesFiniteDifferences) {
  const Graph graph = loss_graph(DType::kF64, 3, 7, 0.1F);
  Tensors inputs = random_inputs(graph);
  inputs["labels"] = {6, 0, 3};
  inputs["scale"] = {4};
  const std::vector<double> gradient = on_reference(graph, inputs).at("dlogits");
  for (size_t i = 0; i < gradient.size(); ++i) {
    const auto mean_loss = [&](double change) {
      Tensors changed = inputs;
      changed["logits"][i] += change;
      return on_reference(graph, changed).at("scores")[SoftmaxLoss::kLoss] / 3;
    };
    EXPECT_NEAR(gradient[i] / 4, (mean_loss(1e-6) - mean_loss(-1e-6)) / 2e-6, 1e-8);
  }
}

TEST(SoftmaxLoss, KernelsMatchTheReference) {
  for (const int64_t classes : {3, 16, 1001}) {
    for (const DType dtype : {DType::kF32, DType::kBF16}) {
      const Graph graph = loss_graph(dtype, 5, classes, classes == 1001 ? 0.1F : 0);
      Tensors inputs = random_inputs(graph, dtype);
      for (double& logit : inputs["logits"]) logit *= classes == 16 ? 256 : 4;  // The first would overflow a plain exp.
      inputs["labels"] = {0, 2, -1, 1, classes - 1.0};
      expect_everywhere(graph, inputs, on_reference(graph, inputs), dtype == DType::kF32 ? 2e-6 : 0x1p-8);
    }
  }
}

TEST(SoftmaxLoss, TiesCountAsRightAndNanAsWrong) {
  const Tensors inputs{
      {"logits", {1, 1, 1, 1, 1, 1, /**/ 0, 1, 1, 1, 1, 0, /**/ 0, 1, 1, 1, 1, 1, /**/ 9, 0, 0, 0, 0, NAN}},
      {"labels", {0, 0, 0, 0}},
      {"scale", {1}}};
  expect_everywhere(loss_graph(DType::kF32, 4, 6), inputs, {{"scores", {NAN, 1, 2, 4}}}, 0);
}

TEST(SoftmaxLoss, SmoothsTheTargetAndIgnoresAFiller) {
  const Tensors inputs{{"logits", {0, std::log(3), 5, 5}}, {"labels", {1, -1}}, {"scale", {2}}};
  const double loss = -0.1 * std::log(0.25) - 0.9 * std::log(0.75);
  expect_everywhere(loss_graph(DType::kF32, 2, 2, 0.2F), inputs,
                    {{"scores", {loss, 1, 1, 1}}, {"dlogits", {0.15, -0.15, 0, 0}}}, 2e-6);
}

TEST(SoftmaxLoss, AScaledGradientOverflowsFp16ToInfinity) {
  const Tensors inputs{{"logits", {0, 0}}, {"labels", {1}}, {"scale", {1e6}}};
  expect_everywhere(loss_graph(DType::kF16, 1, 2), inputs, {{"dlogits", {INFINITY, -INFINITY}}}, 0);
}

using Rule = Optimizer::Rule;

Tensors fresh_state(Tensors state) {
  state.merge(Tensors{{"updates", {0}}, {"scale", {1}}, {"good", {0}}, {"slots", {0, 0, 0, 0}}});
  return state;
}

// Three steps down w squared, from w = 1 at the rate 0.1. The second to fourth rows are from TensorFlow.
TEST(ApplyGradients, EachRuleFollowsItsCheckValues) {
  const std::pair<Optimizer, std::array<double, 3>> runs[] = {
      {{Rule::kSgd}, {0.8, 0.64, 0.512}},
      {{Rule::kMomentum}, {0.62, 0.2224, -0.108352}},
      {{.rule = Rule::kRmsProp, .decay = 0.9F, .epsilon = 1}, {0.868124, 0.638993, 0.351748}},
      {{.rule = Rule::kAdam, .decay = 0.999F, .epsilon = 1e-8F}, {0.9, 0.800413, 0.701587}},
      {{.rule = Rule::kMomentum, .nesterov = false}, {0.8, 0.46, 0.062}},
      {{.rule = Rule::kSgd, .clip = 1.7F}, {0.83, 0.664, 0.5312}},
  };
  for (const auto& [optimizer, weights] : runs) {
    const Graph graph = update_graph({optimizer, {{0, 1, true}}}, 1);
    Tensors state = fresh_state({{"weights", {1}}, {"scale", {8}}});
    for (size_t slot = 0; slot < optimizer.slots().size(); ++slot) state["slots"][slot] = optimizer.slots()[slot].start;
    for (const double expected : weights) {
      state["gradients"] = {2 * state["weights"][0] * state["scale"][0]};
      state["rate"] = {0.1};
      expect_everywhere(graph, state, {{"weights", {expected}}}, 1e-5);
      state = on_reference(graph, state);
    }
  }
}

TEST(ApplyGradients, DecaysOnlyMarkedSegmentsAndLeavesGapsAlone) {
  const Graph graph = update_graph({{.weight_decay = 0.5F}, {{0, 1, true}, {2, 1, false}}}, 3);
  const Tensors inputs = fresh_state({{"weights", {2, 2, 2}}, {"gradients", {1, 1, 1}}, {"rate", {0.25}}});
  expect_everywhere(graph, inputs, {{"weights", {1.5, 2, 1.75}}, {"l2", {1}}}, 0);
}

TEST(ApplyGradients, LarsScalesAStepToItsTensor) {
  const Graph graph = update_graph({{.rule = Rule::kLars, .weight_decay = 1}, {{0, 2, true, true}, {2, 1, false}}}, 3);
  // The norms are 5 and 15, so the trust is 0.001 * 5 / (15 + 5).
  const Tensors inputs =
      fresh_state({{"weights", {3, 4, 1}}, {"gradients", {18, 24, 0.002}}, {"rate", {100}}, {"scale", {2}}});
  expect_everywhere(graph, inputs, {{"weights", {3 - 0.025 * 12, 4 - 0.025 * 16, 0.9}}}, 1e-6);
}

TEST(ApplyGradients, KernelsMatchTheReference) {
  for (const Rule rule : {Rule::kSgd, Rule::kMomentum, Rule::kRmsProp, Rule::kAdam, Rule::kLars}) {
    const Optimizer optimizer{.rule = rule, .decay = 0.9F, .epsilon = 0.1F, .weight_decay = 0.1F, .clip = 0.2F};
    const Graph graph =
        update_graph({optimizer, {{0, 5, true}, {64, 9001, true, true}, {9088, 4099, false, true}}}, 13200);
    Tensors inputs = random_inputs(graph);
    for (double& value : inputs["slots"]) value = std::abs(value);
    inputs["scale"] = {4};
    inputs["updates"] = {3};
    expect_everywhere(graph, inputs, on_reference(graph, inputs), 1e-6);
  }
}

TEST(LossScale, AnOverflowSkipsTheUpdateAndHalvesTheScale) {
  const Graph graph = update_graph({{.rule = Rule::kMomentum, .weight_decay = 1}, {{0, 3, true}}}, 3);
  for (const double bad : {INFINITY, NAN}) {
    const Tensors inputs =
        fresh_state({{"weights", {1, 2, 3}}, {"gradients", {1, 1, bad}}, {"rate", {1}}, {"scale", {8}}, {"good", {2}}});
    expect_everywhere(
        graph, inputs,
        {{"weights", {1, 2, 3}}, {"slots", {0, 0, 0}}, {"updates", {0}}, {"l2", {7}}, {"scale", {4}}, {"good", {0}}},
        0);
  }
}

TEST(LossScale, DoublesOnTheStepAfterItsInterval) {
  const Graph graph = update_graph({{}, {{0, 1, true}}}, 1);
  const auto after = [](double good) {
    return fresh_state({{"weights", {1}}, {"gradients", {1}}, {"rate", {1}}, {"good", {good}}});
  };
  expect_everywhere(graph, after(1), {{"scale", {1}}, {"good", {2}}, {"updates", {1}}}, 0);
  expect_everywhere(graph, after(2), {{"scale", {2}}, {"good", {0}}}, 0);
}

TEST(UpdateMovingStatistics, UsesTheUnbiasedVariance) {
  const Graph graph = statistics_graph({.decay = 0.9, .samples = 4}, 1);
  expect_everywhere(graph, {{"moving_mean", {1}}, {"moving_variance", {1}}, {"mean", {3}}, {"variance", {3}}},
                    {{"moving_mean", {1.2}}, {"moving_variance", {1.3}}}, 1e-6);
}

}  // namespace
}  // namespace cnnbench
