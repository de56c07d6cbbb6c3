#include <rapidcheck.h>

#include "backend/tuning/experiment.h"
#include "base/parallel.h"
#include "check/int8_trials.h"
#include "support/convolution_shapes.h"
#include "support/files.h"
#include "support/graphs.h"

namespace cnnbench {
namespace {

TEST(Int8, EveryKernelGivesTheExactSumsOnAnyShape) {
  EXPECT_TRUE(rc::check([] {
    using enum Activation;
    using Q = QuantizedConvolution;
    const auto coin = [] { return draw(0, 1) == 0; };
    const Q op{draw(0, 2) == 0 ? draw_grouped_shape() : draw_shape(),
               coin(),
               coin(),
               coin(),
               *rc::gen::element(Q::kNone, Q::kNone, Q::kFloats, Q::kBytes),
               *rc::gen::element(kNone, kRelu, kRelu6, kSilu),
               coin()};
    const Trial trial = int8_trial("", op, {coin()});
    RC_LOG() << key_of(signature_of(trial.graph, trial.graph.nodes()[0]));
    set_thread_count(*rc::gen::element(1, 2, 3, 16));
    const auto backend = make_cpu_backend(KernelSet::kTuned);
    for_each_instruction_set([&] { EXPECT_EQ(fault_in(*backend, trial), std::nullopt); });
    RC_ASSERT(!testing::Test::HasFailure());
  }));
  set_thread_count(2);
}

TEST(Int8, NarrowLoadsCountTheFoursThatShareSixteenBits) {
  EXPECT_THAT(narrow_loads(std::vector<float>{1, 2, 100, -100, 4, 8, 20, -30, 7}, 1), testing::ElementsAre(130));
  EXPECT_THAT(narrow_loads(std::vector<float>{1, -1, 2, 9, 50, 0, 0, 0, 4, -3}, 2), testing::ElementsAre(50, 9));
}

// With the noise that floats get, all bytes would be 0, and a kernel that writes zeros would agree.
TEST(Int8, TheTunersDataGivesVariedResults) {
  const ConvolutionShape shape{{{.shape = {1, 8, 8, 16}}, 3, 1, Padding::kSame}, 16, 16};
  const Graph graph = int8_trial("", {.shape = shape, .is_narrow = true, .quantizes = true}).graph;
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  StoreMap map;
  Program program = compile(graph, *backend, {}, map);
  Experiment experiment(*backend, graph, map, backend->allocate(map.bytes() + program.workspace_bytes));
  const std::vector<Experiment::Digest> zeros = experiment.results();
  Experiment::TimedProgram timed = experiment.enter(std::move(program));
  experiment.run_afresh(timed);
  EXPECT_FALSE(experiment.agree(experiment.results(), zeros));
  const std::vector<float> sums = experiment.results()[0].sums;
  EXPECT_GT(std::set(sums.begin(), sums.end()).size(), 10);
}

}  // namespace
}  // namespace cnnbench
