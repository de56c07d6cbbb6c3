#include <cmath>

#include <rapidcheck.h>

#include "base/parallel.h"
#include "check/cases.h"
#include "support/graphs.h"

namespace cnnbench {
namespace {

// Stores the result and the gradient, each from an op of its own.
Graph attention_graph(const AttentionShape& shape, DType dtype) {
  Graph graph;
  const Value x = graph.load("x", {dtype, shape.input_shape()}), dy = graph.load("dy", {dtype, shape.output_shape()});
  graph.store(graph.apply("attention", Attention{shape}, {x}), "y");
  graph.store(graph.apply("attention", AttentionGrad{shape}, {dy, x}), "dx");
  return graph;
}

TEST(Attention, MatchesTheReferenceAndRepeatsItsBitsOnAnyShapeAndThreadCount) {
  const auto between = [](int64_t least, int64_t most) {
    return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
  };
  EXPECT_TRUE(rc::check([&] {
    const DType dtype = *rc::gen::element(DType::kF32, DType::kF32, DType::kBF16, DType::kF16);
    // Long ones take several blocks of queries, and wide ones several panels of channels.
    const AttentionShape shape = between(0, 7) == 0
                                     ? AttentionShape{1, between(120, 270), 1, between(1, 9)}
                                     : AttentionShape{between(1, 3), between(2, 24), between(1, 3), between(1, 70)};
    const Graph graph = attention_graph(shape, dtype);
    const Tensors inputs = random_inputs(graph, dtype);
    set_thread_count(2);
    const Tensors expected = evaluate(*make_cpu_backend(KernelSet::kReference), graph, inputs);
    set_thread_count(*rc::gen::element<int>(1, 2, between(3, 8), between(9, 64)));
    const auto backend = make_cpu_backend(KernelSet::kTuned);
    for_each_instruction_set([&] {
      const Tensors actual = evaluate(*backend, graph, inputs);
      if (const auto fault = first_difference(actual, expected, tolerance_for(dtype)))
        RC_FAIL(fmt::format("{} threads, {}: {}", thread_count(), identity_of(Attention{shape}), *fault));
      RC_ASSERT(evaluate(*backend, graph, inputs, {}, 2) == actual);
    });
  }));
  set_thread_count(2);
}

TEST(Attention, SurvivesHugeScoresAndPassesNanOn) {
  const Graph graph = attention_graph({1, 2, 1, 1}, DType::kF32);
  const auto y = [&](double key) {
    const Tensors inputs{{"x", {100, 100, 7, -100, key, 9}}, {"dy", {1, 1}}};
    return evaluate(*make_cpu_backend(KernelSet::kTuned), graph, inputs).at("y");
  };
  EXPECT_EQ(y(-100), (std::vector<double>{7, 9}));
  EXPECT_TRUE(std::isnan(y(NAN)[0]));
}

}  // namespace
}  // namespace cnnbench
