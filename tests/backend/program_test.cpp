#include <algorithm>
#include <thread>

#include <rapidcheck.h>

#include "backend/reference/reference.h"
#include "backend/tuning/tuner.h"
#include "base/parallel.h"
#include "check/cases.h"
#include "check/evaluate.h"
#include "support/files.h"
#include "support/graphs.h"

namespace cnnbench {
namespace {

TEST(Lanes, EveryConflictIsOrderedByEvents) {
  EXPECT_TRUE(rc::check([] {
    const auto address = [] {
      return Address{Address::Space::kWorkspace, *rc::gen::resize(100, rc::gen::inRange(0, 12)), 1};
    };
    std::vector<Launch> launches(*rc::gen::inRange(1, 40));
    for (Launch& launch : launches) {
      launch = {.inputs = {address()},
                .outputs = {address()},
                .scratch = address(),
                .lane = *rc::gen::element(Lane::kMain, Lane::kSide)};
    }
    order_lanes(launches);

    const auto writes = [](const Launch& launch, const Address& used) {
      return launch.outputs[0].offset == used.offset || launch.scratch.offset == used.offset;
    };
    std::vector<std::vector<bool>> follows(launches.size(), std::vector<bool>(launches.size()));
    for (int later = 0; later < std::ssize(launches); ++later) {
      const Launch& b = launches[later];
      for (int earlier = later - 1; earlier >= 0; --earlier) {
        const Launch& a = launches[earlier];
        const bool waits = std::ranges::count(b.waits, earlier) > 0;
        RC_ASSERT(!waits || a.signals);
        if (waits || a.lane == b.lane) {
          follows[later][earlier] = true;
          for (int i = 0; i < earlier; ++i) follows[later][i] = follows[later][i] || follows[earlier][i];
        }
        const bool conflict =
            writes(a, b.inputs[0]) || writes(a, b.outputs[0]) || writes(a, b.scratch) || writes(b, a.inputs[0]);
        RC_ASSERT(!conflict || follows[later][earlier]);
        RC_ASSERT(conflict || !waits);
      }
    }
  }));
}

TEST(Layouts, TheTwoGradientsOfAConvolutionShareOneCopyOfDy) {
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  if (backend->has_arithmetic_for(DType::kF16)) GTEST_SKIP() << "this CPU needs no copy";
  Graph graph;
  const Value x = graph.load("x", {DType::kF16, {2, 1, 1, 8}});
  const Value filter = graph.load("filter", {DType::kF32, {8, 4}});
  const Value y =
      graph.apply("dense", Convolution{{{graph.type(x), 1, 1, Padding::kValid}, 8, 4, 1, true}}, {x, filter});
  add_gradients(graph, y, graph.load("dy", graph.type(y)), {x, filter});
  StoreMap store;
  const Program program = compile(graph, *backend, {}, store);
  const auto reads = [&](const char* name) {
    return std::ranges::count_if(program.launches, [&](const Launch& launch) {
      return launch.inputs[0].space == Address::Space::kStore && launch.inputs[0].offset == store.at(name).offset;
    });
  };
  EXPECT_EQ(reads("dy"), 1);
  EXPECT_EQ(reads("x"), 2) << "a copy kept from the forward pass would double the memory";
}

TEST(Operands, OneThatIsAbsentIsAnErrorUnlessItIsLookedFor) {
  float x = 0;
  const Operands io{{&x, &x}, {&x}};
  EXPECT_THROW(io.get<float>(Convolution::kBias), std::out_of_range);
  EXPECT_EQ(io.find<float>(Convolution::kBias), nullptr);
}

TEST(Backends, KeepTheirThreadCountWhenTheThreadsChanges) {
  const Graph graph = with_gradients({"", [](CaseBuilder& b) { return b.norm({4, 9, 9, 8}); }}, DType::kF32, true);
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  const Tensors expected = evaluate(*backend, graph, random_inputs(graph));
  set_thread_count(5);
  EXPECT_EQ(evaluate(*backend, graph, random_inputs(graph)), expected);
  EXPECT_EQ(backend->facts().at("threads"), "2");
}

// The CPU, with candidates whose speed and honesty are known.
class RiggedBackend : public Backend {
 public:
  struct Rigged {
    const char* name;
    int milliseconds;
    bool computes = true;
    float error = 0;
    bool is_long_shot = false;
  };

  explicit RiggedBackend(std::vector<Rigged> kernels) : kernels_(std::move(kernels)) {}

  std::vector<Candidate> candidates(const OpSignature& signature) const override {
    std::vector<Candidate> candidates{{"unsuited", [] { return std::nullopt; }}};
    for (const Rigged& rigged : kernels_) {
      const auto bind = [=](const Operands& operands) -> Task {
        return [=, task = reference::kernel_for(signature).bind(operands)](Stream& stream) {
          std::this_thread::sleep_for(std::chrono::milliseconds(rigged.milliseconds));
          if (rigged.computes) task(stream);
          operands.get<float>(Add::kY)[signature[Add::kY].elements() - 1] += rigged.error;
        };
      };
      candidates.push_back(
          {rigged.name, [=] { return Kernel{.name = rigged.name, .bind = bind}; }, rigged.is_long_shot});
    }
    return candidates;
  }

  std::map<std::string, std::string> facts() const override { return {{"device", device}}; }
  bool has_arithmetic_for(DType /*dtype*/) const override { return true; }
  int64_t overhead_bytes() const override { return 0; }
  int64_t peak_bytes() const override { return 0; }
  bool wants_fusion() const override { return false; }
  int64_t available_bytes() const override { return cpu_->available_bytes(); }
  Buffer allocate(int64_t bytes) override { return cpu_->allocate(bytes); }
  void upload(void* to, const void* from, int64_t bytes) override {
    ++uploads;
    cpu_->upload(to, from, bytes);
  }
  void download(void* to, const void* from, int64_t bytes) override { cpu_->download(to, from, bytes); }
  Stream& stream(Lane lane) override { return cpu_->stream(lane); }

  std::string device = "rigged";
  int uploads = 0;

 private:
  std::vector<Rigged> kernels_;
  std::unique_ptr<Backend> cpu_ = make_cpu_backend(KernelSet::kReference);
};

TEST(Tuner, TakesTheFastestCandidateThatIsRightAndRemembersIt) {
  Graph graph;
  const Value x = graph.load("x", {DType::kF32, {70'000}});
  graph.apply("second", Add{}, {x, graph.apply("first", Add{}, {x, x})});
  RiggedBackend backend({{"slow", 1000}, {"quick", 200}, {"idle", 0, false}, {"wrong at the end", 0, true, 0.1F}});
  StoreMap store;
  EXPECT_EQ(compile(graph, backend, {}, store).launches[0].kernel.name, "slow");

  KernelChoices choices;
  testing::internal::CaptureStderr();
  EXPECT_EQ(tune(graph, backend, choices), 1) << "equal regions are tuned once";
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr("'idle'"), HasSubstr("'wrong at the end'")));
  EXPECT_EQ(compile(graph, backend, choices, store).launches[1].kernel.name, "quick");

  EXPECT_EQ(cached_choices(backend), choices);
  EXPECT_EQ(tune(graph, backend, choices), 0);
  choices.begin()->second = "withdrawn";
  testing::internal::CaptureStderr();
  EXPECT_EQ(tune(graph, backend, choices), 1) << "a kernel that is no longer offered is chosen again";
  testing::internal::GetCapturedStderr();
  backend.device = "another";
  EXPECT_THAT(cached_choices(backend), testing::IsEmpty());
}

TEST(Tuner, ComparesTwoThreadCountsByTheirFastestKernelsAndRemembersTheAnswer) {
  Graph graph;
  const Value x = graph.load("x", {DType::kF32, {1, 2, 2, 2}});
  const ConvolutionShape shape{{graph.type(x), 1, 1, Padding::kSame}, 2, 2};
  graph.apply("layer", Convolution{shape}, {x, graph.load("filter", {DType::kF32, shape.filter_shape()})});
  RiggedBackend usual({{"only", 150}}), fewer({{"slow", 300}, {"quick", 0}}), changed({{"slow", 300}});
  fewer.device = changed.device = "fewer threads";
  EXPECT_TRUE(is_faster(fewer, usual, graph));
  EXPECT_TRUE(is_faster(changed, usual, graph)) << "the answer is cached";
  EXPECT_FALSE(is_faster(usual, fewer, graph));
}

// On a GPU each upload makes the host wait.
TEST(Tuner, FillsALargeTensorInAFewUploads) {
  Graph graph;
  const Value x = graph.load("x", {DType::kF32, {8'000'000}});
  graph.apply("sum", Add{}, {x, x});
  RiggedBackend backend({{"first", 0}, {"second", 0}});
  KernelChoices choices;
  tune(graph, backend, choices);
  EXPECT_LT(backend.uploads, 40);
}

TEST(Tuner, TriesLongShotsOnlyWhereNothingElseBeatsTheDefault) {
  Graph graph;
  const Value x = graph.load("x", {DType::kF32, {8}});
  graph.apply("sum", Add{}, {x, x});
  const auto winner = [&](int default_milliseconds, int other_milliseconds) {
    RiggedBackend backend({{"default", default_milliseconds},
                           {.name = "long shot", .milliseconds = 0, .is_long_shot = true},
                           {"other", other_milliseconds}});
    KernelChoices choices;
    tune(graph, backend, choices);
    return choices.begin()->second;
  };
  EXPECT_EQ(winner(600, 100), "other");
  EXPECT_EQ(winner(100, 600), "long shot");
}

}  // namespace
}  // namespace cnnbench
