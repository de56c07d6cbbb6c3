#include "graph/graph.h"

#include <rapidcheck.h>

#include "graph/passes.h"
#include "support/files.h"

namespace cnnbench {
namespace {

using testing::ElementsAre;

std::vector<std::string> op_types(const Graph& graph) {
  std::vector<std::string> types;
  for (const Node& node : graph.nodes()) types.emplace_back(label_of(node.op));
  return types;
}

TEST(Window, PadsAsTensorFlowDoes) {
  const auto slide = [](int64_t size, Padding padding) {
    const Slide rows = Window({DType::kF32, {1, 224, 224, 3}}, size, 2, padding).rows;
    return std::array{rows.output, rows.before, rows.after()};
  };
  EXPECT_THAT(slide(3, Padding::kSame), ElementsAre(112, 0, 1));
  EXPECT_THAT(slide(7, Padding::kSame), ElementsAre(112, 2, 3));
  EXPECT_THAT(slide(7, Padding::kSymmetric), ElementsAre(112, 3, 2));
  EXPECT_THAT(slide(3, Padding::kValid), ElementsAre(111, 0, -1));
}

TEST(Window, InputsAndOutputsOfACellAgree) {
  EXPECT_TRUE(rc::check([] {
    const int64_t size = *rc::gen::inRange(1, 6);
    const Padding padding = *rc::gen::element(Padding::kValid, Padding::kSame, Padding::kSymmetric);
    const Slide slide =
        Window({DType::kF32, {1, size + *rc::gen::inRange(0, 9), size, 1}}, size, *rc::gen::inRange(1, 5), padding)
            .rows;
    const auto holds = [](Slide::Range range, int64_t i) { return range.begin <= i && i < range.end; };
    for (int64_t output = 0; output < slide.output; ++output) {
      RC_ASSERT(slide.inputs_of(output).size() > 0);
      for (int64_t cell = 0; cell < slide.input; ++cell) {
        RC_ASSERT(holds(slide.inputs_of(output), cell) == holds(slide.outputs_of(cell), output));
      }
    }
  }));
}

TEST(Graph, AShapeErrorNamesTheOpTheLayerAndTheTypes) {
  Graph graph;
  const Values inputs{graph.load("a", {DType::kF32, {2, 3}}), graph.load("b", {DType::kBF16, {2, 3}})};
  EXPECT_THAT([&] { graph.add("block1", Add{}, inputs); },
              testing::ThrowsMessage<std::logic_error>(
                  "AddV2 in block1: needs two inputs of one type, but got f32[2,3], bf16[2,3]"));
}

TEST(Ops, HaveAnIdentityThatEveryFieldChanges) {
  const TensorType x{DType::kF32, {1, 8, 8, 4}};
  const ConvolutionShape shape{{x, 3, 1, Padding::kSame}, 4, 4};
  const InputNorm norm{1, Activation::kRelu};
  const std::vector<Op> ops{FusedGradInput{shape, norm},
                            FusedGradInput{shape, norm, true},
                            FusedGradInput{shape, {2, Activation::kRelu}},
                            FusedGradInput{{{x, {3, 1}, 1, Padding::kSame}, 4, 4}, norm},
                            FusedGradFilter{shape, norm},
                            FusedConvolution{shape, norm},
                            FusedConvolution{shape},
                            Dropout{0.5F, Random(1)},
                            Dropout{0.5F, Random(2)},
                            Cast{DType::kF16},
                            Cast{DType::kF16, true}};
  std::set<std::string> identities;
  for (const Op& op : ops) identities.insert(identity_of(op));
  EXPECT_EQ(identities.size(), ops.size());
}

class Fusion : public testing::Test {
 protected:
  Values normalize(Value value) { return graph.add("norm", BatchNorm{1e-5F}, {value, vector, vector}); }
  Value relu(Value value) { return graph.apply("relu", Activate{Activation::kRelu}, {value}); }

  Graph graph;
  Value x = graph.load("x", {DType::kF32, {2, 3, 3, 4}});
  Value vector = graph.load("vector", {DType::kF32, {4}});
};

TEST_F(Fusion, AResidualBlockEndsInOneOpEachWay) {
  const Value y = relu(graph.apply("add", Add{}, {x, normalize(x)[0]}));
  const Value twice = graph.apply("twice", Add{}, {y, y});
  fuse(graph, {x});
  graph.store(add_gradients(graph, twice, graph.load("dy", graph.type(y)), {x})[0], "dx");
  remove_dead_nodes(graph);
  fuse(graph, {x});
  ASSERT_THAT(op_types(graph), ElementsAre("FusedBatchNormV3", "FusedBatchNormGradV3", "AddV2"));
  EXPECT_EQ(identity_of(graph.nodes()[1].op), identity_of(BatchNormGrad{1e-5F, Activation::kRelu, true, true}));
}

TEST_F(Fusion, KeepsATensorThatSomethingElseNeeds) {
  graph.store(normalize(x)[0], "stored");
  relu(graph.nodes().back().outputs[0]);
  const Value shared = normalize(x)[0];
  graph.add("add", Add{}, {relu(shared), shared});
  const Values early = normalize(x);
  relu(early[1]);  // Reads the mean before the place where the fused op would run.
  relu(early[0]);
  const std::vector<std::string> before = op_types(graph);
  fuse(graph, {x});
  EXPECT_EQ(op_types(graph), before);
}

}  // namespace
}  // namespace cnnbench
