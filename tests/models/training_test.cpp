#include "step/trainer.h"
#include "support/files.h"

namespace cnnbench {
namespace {

class Families : public testing::TestWithParam<const char*> {};

TEST_P(Families, LearnAFewPictures) {
  constexpr int64_t kBatch = 8, kSide = 32;
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  const PlanOptions options{
      .model = &find_model(GetParam(), "imagenet"),
      .network = {kBatch, kSide, 4},
      .step = {
          .optimizer = {.rule = Optimizer::Rule::kAdam, .decay = 0.999F, .epsilon = 1e-8F, .decoupled_decay = 0.01F}}};
  Trainer trainer(*backend, make_plan(options, *backend, {}));
  trainer.initialize(Random(1), options.step);
  std::vector<float> images(kBatch * kSide * kSide * 3);
  fill_truncated_normal(images, Random(2), 0, 1);
  trainer.feed(Phase::kTraining, {images, std::array{0, 1, 2, 3, 3, 2, 1, 0}});
  const double first = trainer.train({0}, 0).base_loss;
  double loss = first;
  for (int step = 1; step <= 30 && loss > first / 4; ++step) loss = trainer.train({2e-5 * step}, 0).base_loss;
  EXPECT_LE(loss, first / 4);
}

INSTANTIATE_TEST_SUITE_P(All, Families,
                         testing::Values("mobilenetv1_100", "mobilenetv3_small_100", "efficientnet_b0",
                                         "tf_efficientnetv2_s", "resnext50_32x4d", "densenet121", "vgg13",
                                         "convnext_tiny", "vit_tiny_patch16_224"),
                         [](const auto& test) { return std::string(test.param); });

TEST(DropPath, GrowsFromNothingToItsChanceAndLeavesInferenceAlone) {
  NetworkOptions options{.batch = 2, .image_size = 32, .classes = 4, .dropout = Random(1), .drop_path = 0.23F};
  const auto keeps = [&] {
    std::vector<float> chances;
    const Network network = build_network(find_model("vit_tiny_patch16_224", "imagenet"), options);
    for (const Node& node : network.graph.nodes()) {
      if (const auto* op = std::get_if<Dropout>(&node.op)) chances.push_back(op->keep);
    }
    return chances;
  };
  const std::vector<float> chances = keeps();
  ASSERT_EQ(chances.size(), 24);
  for (int i = 0; i < 24; ++i) EXPECT_NEAR(chances[i], 1 - 0.01 * i, 1e-6);
  options.phase = Phase::kInference;
  EXPECT_TRUE(keeps().empty());
}

TEST(AdamW, ShrinksOnlyKernelsAndAddsNothingToTheLoss) {
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  const PlanOptions options{
      .model = &find_model("resnet20", "cifar10"),
      .network = {2, 8, 4},
      .step = {.optimizer = {.rule = Optimizer::Rule::kAdam, .decay = 0.999F, .epsilon = 1, .decoupled_decay = 0.5F}}};
  Trainer trainer(*backend, make_plan(options, *backend, {}));
  trainer.initialize(Random(1), options.step);
  trainer.feed(Phase::kTraining, {std::vector<float>(2 * 8 * 8 * 3), std::array{-1, -1}});  // No label, so no gradient.
  const float before = trainer.store().read_floats("conv1/kernel")[0];
  EXPECT_EQ(trainer.train({0.5}, 0).l2_loss, 0);
  EXPECT_FLOAT_EQ(trainer.store().read_floats("conv1/kernel")[0], 0.75F * before);
  EXPECT_EQ(trainer.store().read_floats("conv1/gamma")[0], 1);
}

}  // namespace
}  // namespace cnnbench
