#include <cmath>

#include <rapidcheck.h>

#include "backend/cpu/conv/candidates.h"
#include "backend/cpu/conv/tiling.h"
#include "base/parallel.h"
#include "support/convolution_shapes.h"
#include "support/graphs.h"

namespace cnnbench {
namespace {

// One op with all of its outputs stored.
Graph draw_graph(const ConvolutionShape& shape, DType dtype) {
  Graph graph;
  const auto like_x = [&](const char* name) { return graph.load(name, {dtype, shape.input_shape()}); };
  const auto vector = [&](const char* name, int64_t size) { return graph.load(name, {DType::kF32, {size}}); };
  const Value x = like_x("x"), dy = graph.load("dy", {dtype, shape.output_shape()});
  const Value filter = graph.load("filter", {DType::kF32, shape.filter_shape()});
  const auto with_norm = [&](Values inputs, const Values& after = {}) {
    for (const char* name : {"gamma", "beta", "mean", "variance"}) inputs.push_back(vector(name, shape.inputs));
    inputs.insert(inputs.end(), after.begin(), after.end());
    return inputs;
  };
  const auto finish = [&]<class O>(const O& plain, Values&& inputs) {
    Op op = plain;
    if constexpr (std::is_constructible_v<GradientOnLoad::Inner, O>) {
      if ((shape.groups > 1 || shape.fan_in() <= 160) && draw(0, 1) == 0) {
        op = GradientOnLoad{1e-3F, plain};
        inputs.push_back(graph.load("raw", graph.type(dy)));
        for (const char* name : {"gamma_of_y", "mean_of_y", "variance_of_y", "dgamma", "dbeta"})
          inputs.push_back(vector(name, shape.outputs));
      }
    }
    for (const Value output : graph.add("layer", op, inputs)) graph.store(output, "output" + std::to_string(output.id));
    return graph;
  };
  using enum Activation;
  const InputNorm clamped{1e-3F, *rc::gen::element(kNone, kRelu, kRelu6)};
  const InputNorm norm{1e-3F, *rc::gen::element(clamped.activation, clamped.activation, kSilu, kGelu)};
  switch (draw(0, shape.dense ? 2 : 12)) {
    case 0:
      return finish(Convolution{shape, true, norm.activation}, {x, filter, vector("bias", shape.outputs)});
    case 1:
      return finish(ConvolutionGradInput{shape}, {dy, filter});
    case 2:
      return finish(ConvolutionGradFilter{shape}, {x, dy});
    case 3:
      return finish(FusedConvolution{shape}, {x, filter});
    case 4:
      return finish(FusedConvolution{shape, norm}, with_norm({x, filter}));
    case 5:
      return finish(FusedGradFilter{shape, norm}, with_norm({x, dy}));
    case 6:
      return finish(FusedGradInput{.shape = shape,
                                   .norm = norm,
                                   .defers = draw(0, 1) == 0,
                                   .gives_dfilter = shape.groups > 1 && draw(0, 2) > 0},
                    with_norm({dy, filter, x}));
    case 7:
      return finish(FusedGradInput{.shape = shape, .norm = clamped, .residual = true, .defers = draw(0, 1) == 0},
                    with_norm({dy, filter, x}, {like_x("y")}));
    case 8:
      return finish(FusedGradInput{shape, clamped, true, true, false, draw(0, 1) == 0},
                    with_norm({dy, filter, x}, {like_x("y"), like_x("z")}));
    case 9:
      return finish(FusedGradInput{.shape = shape, .norm = norm, .bypassed = true},
                    with_norm({dy, filter, x}, {graph.load("z", {dtype, shape.window.input_shape(shape.inputs + 3)})}));
    case 10:
      if (shape.is_pixelwise() && dtype == DType::kF32 && draw(0, 1) == 0) {
        const Value gates = graph.load("gates", {dtype, {shape.window.batch, 1, 1, shape.inputs}});
        return finish(GatedConvolution{shape, clamped.activation, true},
                      {x, filter, vector("bias", shape.outputs), gates, dy});
      }
      return finish(ResidualConvolution{shape, clamped.activation}, {x, filter, vector("bias", shape.outputs), dy});
    case 11:
      if (is_plain_depthwise(shape) && dtype == DType::kF32) {
        const TensorType narrow{dtype, shape.window.input_shape(draw(1, 30))};
        const ConvolutionShape first{{narrow, 1, 1, Padding::kValid}, narrow.channels(), shape.inputs};
        return finish(ExpandedDepthwise{{first, true, norm.activation}, {shape, true, norm.activation}},
                      {graph.load("narrow", narrow), filter, vector("bias", shape.outputs),
                       graph.load("first_filter", {dtype, first.filter_shape()}), vector("first_bias", shape.inputs)});
      }
      [[fallthrough]];
    default:
      return finish(MaskedGradInput{shape, is_clamp(norm.activation) ? kRelu : kHardSwish}, {dy, filter, x});
  }
}

class OwnConvolutions : public testing::TestWithParam<DType> {
  void TearDown() override { set_thread_count(2); }
};

bool convolutions_hold(DType dtype, ConvolutionShape (*draw_its_shape)()) {
  return rc::check([&] {
    const Graph graph = draw_graph(draw_its_shape(), dtype);
    const OpSignature signature = signature_of(graph, graph.nodes()[0]);
    Tensors inputs = random_inputs(graph, dtype);
    for (const char* name : {"variance", "variance_of_y"}) {
      for (double& value : inputs[name]) value = std::abs(value) + 0.25;
    }
    set_thread_count(2);
    const Tensors expected = evaluate(*make_cpu_backend(KernelSet::kReference), graph, inputs);

    set_thread_count(*rc::gen::element<int>(1, 1, 2, 2, draw(3, 8), draw(9, 64)));
    const auto backend = make_cpu_backend(KernelSet::kTuned);
    for_each_instruction_set([&] {
      const std::vector<Candidate> candidates = cpu::convolution_candidates(signature);
      RC_ASSERT(!candidates.empty());
      for (const Candidate& candidate : candidates) {
        const KernelChoices choice{{key_of(signature), candidate.name}};
        const Tensors actual = evaluate(*backend, graph, inputs, choice);
        const double roundings = graph.nodes()[0].inputs.size() + graph.nodes()[0].outputs.size() > 4 ? 2 : 1;
        if (const auto fault = first_difference(actual, expected, roundings * tolerance_for(dtype)))
          RC_FAIL(fmt::format("{}, {} threads, {}: {}", candidate.name, thread_count(), key_of(signature), *fault));
        RC_ASSERT(evaluate(*backend, graph, inputs, choice, 2) == actual);
      }
    });
  });
}

TEST_P(OwnConvolutions, MatchTheReferenceAndRepeatTheirBitsOnAnyShapeAndThreadCount) {
  EXPECT_TRUE(convolutions_hold(GetParam(), draw_shape));
}

TEST_P(OwnConvolutions, SoDoThoseThatSaveMultiplications) {
  EXPECT_TRUE(convolutions_hold(GetParam(), draw_shape_for_transforms));
}

TEST_P(OwnConvolutions, SoDoDepthwiseAndGroupedOnes) { EXPECT_TRUE(convolutions_hold(GetParam(), draw_grouped_shape)); }

INSTANTIATE_TEST_SUITE_P(All, OwnConvolutions, testing::Values(DType::kF32, DType::kBF16, DType::kF16),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST(Convolutions, StatisticsKeepASmallVarianceBesideALargeMean) {
  Graph graph;
  const Value x = graph.load("x", {DType::kF32, {8, 32, 32, 1}});
  const ConvolutionShape shape{{graph.type(x), 1, 1, Padding::kValid}, 1, 1};
  const Value filter = graph.load("filter", {DType::kF32, shape.filter_shape()});
  graph.store(graph.add("layer", FusedConvolution{shape}, {x, filter})[2], "variance");
  Tensors inputs = random_inputs(graph, DType::kBF16);
  inputs["filter"] = {1};
  for (double& value : inputs["x"]) value += 1000;
  EXPECT_TRUE(all_close(evaluate(*make_cpu_backend(KernelSet::kTuned), graph, inputs),
                        evaluate(*make_cpu_backend(KernelSet::kReference), graph, inputs), 1e-5));
}

TEST(Convolutions, OfferOnlyTheMethodsThatSaveEnough) {
  const auto names = [](int64_t side, int64_t channels, Extent size, int64_t stride) {
    Graph graph;
    const Value x = graph.load("x", {DType::kF32, {2, side, side, channels}});
    const ConvolutionShape shape{{graph.type(x), size, stride, Padding::kSame}, channels, channels};
    graph.apply("layer", Convolution{shape}, {x, graph.load("filter", {DType::kF32, shape.filter_shape()})});
    std::string all;
    for (const Candidate& candidate : cpu::convolution_candidates(signature_of(graph, graph.nodes()[0])))
      all += candidate.name.substr(candidate.name.find(' '));
    return all;
  };
  EXPECT_EQ(names(14, 64, 1, 1), " direct");
  EXPECT_EQ(names(7, 256, 1, 1), " direct Strassen");
  EXPECT_EQ(names(1, 256, 1, 1), " direct") << "a picture of one pixel has no pair";
  EXPECT_EQ(names(14, 256, 3, 1), " direct Winograd");
  EXPECT_EQ(names(17, 16, {1, 7}, 1), " direct Winograd");
  EXPECT_EQ(names(28, 256, 3, 2), " direct Strassen Winograd");
  EXPECT_EQ(names(14, 256, 3, 2), " direct Strassen") << "the tiles would be half padding";
}

TEST(Convolutions, NoMethodMixesTwoPictures) {
  Graph graph;
  const Value x = graph.load("x", {DType::kF32, {3, 5, 5, 128}});
  const ConvolutionShape shape{{graph.type(x), 1, 1, Padding::kSame}, 128, 128};
  const Value filter = graph.load("filter", {DType::kF32, shape.filter_shape()});
  graph.store(graph.apply("layer", Convolution{shape}, {x, filter}), "y");
  const OpSignature signature = signature_of(graph, graph.nodes()[0]);
  constexpr int64_t kPicture = 5 * 5 * 128;
  Tensors inputs = random_inputs(graph);
  std::fill_n(inputs["x"].begin() + kPicture, kPicture, NAN);
  for (const Candidate& candidate : cpu::convolution_candidates(signature)) {
    const Tensors y =
        evaluate(*make_cpu_backend(KernelSet::kTuned), graph, inputs, {{key_of(signature), candidate.name}});
    EXPECT_EQ(std::ranges::count_if(y.at("y"), [](double v) { return std::isnan(v); }), kPicture) << candidate.name;
  }
}

TEST(Convolutions, KeepSixtyFourThreadsBusyInEveryLayerOfResNet) {
  using namespace cpu;
  constexpr int kThreads = 64;
  const auto share = [](const Partition& cut) { return 1.0 * cut.count / (cut.parts * cut.largest()); };
  for (int64_t side = 56, width = 64; side >= 7; side /= 2, width *= 2) {
    for (const auto& [size, inputs, outputs] :
         {std::tuple{1, 4 * width, width}, {3, width, width}, {1, width, 4 * width}}) {
      const ConvolutionShape shape{{{.shape = {32, side, side, inputs}}, size, 1, Padding::kSame}, inputs, outputs};
      const Products products(forward_pass(shape), size == 3 ? Method::kWinograd : Method::kDirect);
      const ForwardTiling forward(products, 64, kThreads);
      EXPECT_GE(forward.threads() * share(forward.rows) * share(forward.columns), 0.9 * kThreads) << side;
      const FilterGradientTiling gradient(products, 64, kThreads);
      EXPECT_GE(1.0 * gradient.items() / round_up(gradient.items(), kThreads) * share(gradient.spans), 0.9) << side;
    }
  }
}

}  // namespace
}  // namespace cnnbench
