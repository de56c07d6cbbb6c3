#include "step/trainer.h"
#include "support/files.h"

namespace cnnbench {
namespace {

// Stands in for two replicas with the same batch.
struct Doubler : Collective {
  std::string name() const override { return "doubler"; }
  Task all_reduce(void* data, const TensorType& type) override {
    const auto work = std::make_shared<Work>([=] {
      for (int64_t i = 0; i < type.elements(); ++i)
        store_element(type.dtype, data, i, 2 * load_element(type.dtype, data, i));
    });
    return [work](Stream& stream) { stream.call(*work); };
  }
  bool is_queued() const override { return queues; }

  bool queues = true;
};

Value two_layers(const Scope& net, Value x) {
  return conv_bn_relu(net / "second", conv_bn_relu(net / "first", x, {8, 3}), {8, 3});
}

class Steps : public testing::Test {
 protected:
  std::unique_ptr<Trainer> start(const Model::Features& features, const StepOptions& step, bool rewrites = false) {
    model.features = features;
    const PlanOptions options{&model, network, {{Phase::kTraining, 2}, {Phase::kInference, 2}}, step};
    KernelChoices choices;
    Graph graph = make_plan(options, *backend, {}).graphs.at(Phase::kTraining);
    if (rewrites) choices = choose_every_rewrite(graph, *backend);
    auto trainer = std::make_unique<Trainer>(*backend, make_plan(options, *backend, choices));
    trainer->initialize(Random(1), step);
    std::vector<float> images(size_t{2} * 6 * 6 * 3);
    fill_truncated_normal(images, Random(2), 0, 1);
    for (const Phase phase : {Phase::kTraining, Phase::kInference}) trainer->feed(phase, {images, std::array{1, 3}});
    return trainer;
  }
  static std::vector<float> weights_of(const Trainer& trainer) { return trainer.store().read_floats(kWeights); }

  Model model{};
  NetworkOptions network{2, 6, 4};
  Doubler doubler;
  std::unique_ptr<Backend> backend = make_cpu_backend(KernelSet::kTuned);
};

TEST_F(Steps, RecomputationSavesMemoryAndChangesNoBit) {
  const auto deep = [](const Scope& net, Value x) {
    for (int i = 0; i < 8; ++i) x = two_layers(net / std::to_string(i), x);
    return x;
  };
  for (const KernelSet kernels : {KernelSet::kReference, KernelSet::kLibrary, KernelSet::kTuned}) {
    backend = make_cpu_backend(kernels);
    const bool rewrites = kernels == KernelSet::kTuned;
    const auto plain = start(deep, {}, rewrites), lean = start(deep, {.recomputes = true}, rewrites);
    for (int step = 0; step < 2; ++step) plain->train({0.1}, step), lean->train({0.1}, step);
    EXPECT_EQ(weights_of(*lean), weights_of(*plain));
    EXPECT_GT(lean->program(Phase::kTraining).launches.size(), plain->program(Phase::kTraining).launches.size());
    EXPECT_LT(lean->program(Phase::kTraining).workspace_bytes, plain->program(Phase::kTraining).workspace_bytes);
  }
}

TEST_F(Steps, GiveTheSameBitsStageByStageAndWithAnExchange) {
  const Optimizer momentum{.rule = Optimizer::Rule::kMomentum, .weight_decay = 0.1F};
  const auto whole = start(two_layers, {momentum});
  const std::vector<float> before = weights_of(*whole);
  whole->train({0.1}, 0);
  ASSERT_NE(weights_of(*whole), before);

  backend->collective = &doubler;
  for (const bool queues : {true, false}) {
    doubler.queues = queues;
    const StepOptions options{.optimizer = momentum, .exchanges = true, .gradient_divisor = 2};
    const auto at_once = start(two_layers, options), staged = start(two_layers, options);
    at_once->train({0.1}, 0);
    EXPECT_EQ(weights_of(*at_once), weights_of(*whole));
    staged->train({0.1}, 0, Stage::kGradients);
    EXPECT_EQ(staged->store().read_floats(kGradients), whole->store().read_floats(kGradients));
    staged->train({0.1}, 0, Stage::kExchange);
    EXPECT_EQ(weights_of(*staged), before);
    staged->train({0.1}, 0, Stage::kUpdate);
    EXPECT_EQ(weights_of(*staged), weights_of(*whole));
  }
}

// The first bucket ends within the wide filter, and holds the dgamma that both of its gradients read.
TEST_F(Steps, NoSumOverReplicasReachesAGradientThatIsFinishedOnLoad) {
  const auto features = [](const Scope& net, Value x) {
    x = conv_bn_relu(net / "wide", conv_bn_relu(net / "first", x, {8, 3}), {4096, 3});
    return global_average_pool(net / "pool", x);
  };
  const auto alone = start(features, {}, true);
  alone->train({0.1}, 0);
  backend->collective = &doubler;
  const auto replica = start(features, {.exchanges = true, .gradient_divisor = 2}, true);
  replica->train({0.1}, 0);
  EXPECT_EQ(weights_of(*replica), weights_of(*alone));
}

TEST_F(Steps, AFrozenLayerRunsAndHasNoBackwardPass) {
  network.frozen_parameters = 5;
  network.freezes_norms = true;
  const auto trainer = start(two_layers, {});
  const Program& program = trainer->program(Phase::kTraining);
  ASSERT_GT(program.prologue, 0);
  for (const Launch& launch : program.launches) {
    if (launch.label == "Conv2DBackpropInput" || launch.label.starts_with("FusedBatchNorm"))
      ADD_FAILURE() << launch.layer;
    if (launch.layer == "first") {
      EXPECT_THAT(launch.label, testing::Not(testing::ContainsRegex("Backprop|Grad")));
    }
  }
  // The phases share one workspace, so each must prepare again after the other.
  for (int turn = 0; turn < 2; ++turn) {
    const double loss = trainer->train({0}, 0).base_loss;
    EXPECT_NEAR(loss, trainer->infer().base_loss, 1e-5);
    EXPECT_GT(std::abs(loss - std::log(4)), 1e-3) << "the logits are all zero";
  }
}

TEST_F(Steps, ReduceEachGradientOnceAndMostOfThemEarly) {
  const Plan plan =
      make_plan({.model = &find_model("resnet50", "imagenet"), .network = {2, 224, 1001}, .step = {.exchanges = true}},
                *backend, {});
  const auto [type, start] = plan.store.at(kGradients);
  int64_t reduced = 0, flops = 0, flops_after_most = 0;
  for (const Launch& launch : plan.programs.at(Phase::kTraining).launches) {
    flops += launch.flops;
    if (reduced > 0.9 * type.bytes()) flops_after_most += launch.flops;
    const Address done{Address::Space::kStore, start, reduced};
    for (const Address& output : launch.outputs) EXPECT_FALSE(overlap(output, done)) << launch.layer;
    if (launch.lane != Lane::kTransfer) continue;
    EXPECT_EQ(launch.outputs[0].offset, start + reduced);
    reduced += launch.outputs[0].bytes;
  }
  EXPECT_EQ(reduced, type.bytes());
  EXPECT_GT(flops_after_most, flops / 4);
}

}  // namespace
}  // namespace cnnbench
