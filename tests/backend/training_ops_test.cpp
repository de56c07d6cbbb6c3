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

Graph loss_graph(DType dtype, int64_t batch, int64_t classes) {
  Graph graph;
  const Values outputs =
      graph.add("loss", SoftmaxLoss{},
                {graph.load("logits", {dtype, {batch, 1, 1, classes}}), graph.load("labels", {DType::kI32, {batch}})});
  graph.store(outputs[0], "scores");
  graph.store(outputs[1], "dlogits");
  return graph;
}

TEST(SoftmaxLoss, GradientMatchesFiniteDifferences) {
  const Graph graph = loss_graph(DType::kF64, 3, 7);
  Tensors inputs = random_inputs(graph);
  inputs["labels"] = {6, 0, 3};
  const std::vector<double> gradient = on_reference(graph, inputs).at("dlogits");
  for (size_t i = 0; i < gradient.size(); ++i) {
    const auto mean_loss = [&](double change) {
      Tensors changed = inputs;
      changed["logits"][i] += change;
      return on_reference(graph, changed).at("scores")[SoftmaxLoss::kLoss] / 3;
    };
    EXPECT_NEAR(gradient[i], (mean_loss(1e-6) - mean_loss(-1e-6)) / 2e-6, 1e-8);
  }
}

TEST(SoftmaxLoss, KernelsMatchTheReference) {
  for (const int64_t classes : {3, 16, 1001}) {
    for (const DType dtype : {DType::kF32, DType::kBF16}) {
      const Graph graph = loss_graph(dtype, 4, classes);
      Tensors inputs = random_inputs(graph, dtype);
      for (double& logit : inputs["logits"]) logit *= classes == 16 ? 256 : 4;  // The first would overflow a plain exp.
      inputs["labels"] = {0, 2, 1, classes - 1.0};
      expect_everywhere(graph, inputs, on_reference(graph, inputs), dtype == DType::kF32 ? 2e-6 : 0x1p-8);
    }
  }
}

TEST(SoftmaxLoss, TiesCountAsRightAndNanAsWrong) {
  const Tensors inputs{
      {"logits", {1, 1, 1, 1, 1, 1, /**/ 0, 1, 1, 1, 1, 0, /**/ 0, 1, 1, 1, 1, 1, /**/ 9, 0, 0, 0, 0, NAN}},
      {"labels", {0, 0, 0, 0}}};
  expect_everywhere(loss_graph(DType::kF32, 4, 6), inputs, {{"scores", {NAN, 1, 2}}}, 0);
}

Graph update_graph(const ApplyGradients& update, int64_t size) {
  Graph graph;
  const auto load = [&](const char* name, const Shape& shape) { return graph.load(name, {DType::kF32, shape}); };
  const Values outputs = graph.add("optimizer", update,
                                   {load("weights", {size}), load("gradients", {size}),
                                    load("slots", {std::ssize(update.optimizer.slots()), size}), load("rate", {})});
  graph.store(outputs[0], "weights");
  graph.store(outputs[1], "slots");
  graph.store(outputs[2], "l2");
  return graph;
}

// Three steps down w squared, from w = 1 at the rate 0.1, as TensorFlow takes them.
TEST(ApplyGradients, FollowsTensorFlow) {
  const std::pair<Optimizer::Rule, std::array<double, 3>> kRuns[] = {
      {Optimizer::Rule::kSgd, {0.8, 0.64, 0.512}},
      {Optimizer::Rule::kMomentum, {0.62, 0.2224, -0.108352}},
  };
  for (const auto& [rule, weights] : kRuns) {
    const Graph graph = update_graph({{.rule = rule}, {{0, 1, true}}}, 1);
    Tensors state{{"weights", {1}}, {"slots", {0}}};
    for (const double expected : weights) {
      state["gradients"] = {2 * state["weights"][0]};
      state["rate"] = {0.1};
      expect_everywhere(graph, state, {{"weights", {expected}}}, 1e-5);
      state = on_reference(graph, state);
    }
  }
}

TEST(ApplyGradients, DecaysOnlyMarkedSegmentsAndLeavesGapsAlone) {
  const Graph graph = update_graph({{.weight_decay = 0.5F}, {{0, 1, true}, {2, 1, false}}}, 3);
  const Tensors inputs{{"weights", {2, 2, 2}}, {"gradients", {1, 1, 1}}, {"rate", {0.25}}};
  expect_everywhere(graph, inputs, {{"weights", {1.5, 2, 1.75}}, {"l2", {1}}}, 0);
}

TEST(ApplyGradients, KernelsMatchTheReference) {
  for (const auto rule : {Optimizer::Rule::kSgd, Optimizer::Rule::kMomentum}) {
    const Graph graph = update_graph(
        {{.rule = rule, .weight_decay = 0.1F}, {{0, 5, true}, {64, 9001, true}, {9088, 4099, false}}}, 13200);
    const Tensors inputs = random_inputs(graph);
    expect_everywhere(graph, inputs, on_reference(graph, inputs), 1e-6);
  }
}

TEST(UpdateMovingStatistics, UsesTheUnbiasedVariance) {
  Graph graph;
  Values inputs;
  for (const char* name : {"moving_mean", "moving_variance", "mean", "variance"})
    inputs.push_back(graph.load(name, {DType::kF32, {1}}));
  const Values outputs = graph.add("norm", UpdateMovingStatistics{.decay = 0.9, .samples = 4}, inputs);
  graph.store(outputs[0], "moving_mean");
  graph.store(outputs[1], "moving_variance");
  expect_everywhere(graph, {{"moving_mean", {1}}, {"moving_variance", {1}}, {"mean", {3}}, {"variance", {3}}},
                    {{"moving_mean", {1.2}}, {"moving_variance", {1.3}}}, 1e-6);
}

}  // namespace
}  // namespace cnnbench
