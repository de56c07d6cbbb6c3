#include "graph/memory_plan.h"

#include <algorithm>

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace cnnbench {
namespace {

TEST(MemoryPlan, AChainNeedsTwoBuffersOrOneInPlace) {
  const std::vector<int64_t> sizes(4, kAlignment);
  std::vector<BufferUse> steps{{{}, {0}}, {{0}, {1}}, {{1}, {2}}, {{2}, {3}}};
  EXPECT_EQ(plan_memory(sizes, steps).bytes, 2 * kAlignment);
  for (size_t i = 1; i < steps.size(); ++i) steps[i].overwrites = {{In{0}, Out{0}}};
  EXPECT_EQ(plan_memory(sizes, steps).bytes, kAlignment);
}

// Plays the steps on a model of memory that remembers which buffer last wrote each unit.
TEST(MemoryPlan, EveryReadFindsWhatWasWritten) {
  EXPECT_TRUE(rc::check([] {
    std::vector<int64_t> sizes;
    std::vector<BufferUse> steps(*rc::gen::inRange(1, 60));
    for (BufferUse& step : steps) {
      const int existing = sizes.size();
      for (int i = existing > 0 ? *rc::gen::inRange(0, 4) : 0; i > 0; --i) {
        step.reads.push_back(existing - 1 - *rc::gen::inRange(0, existing));
      }
      for (int i = *rc::gen::inRange(1, 3); i > 0; --i) {
        step.writes.push_back(sizes.size());
        sizes.push_back(*rc::gen::element(0, 1, 1, 2, 5) * kAlignment);
      }
      if (!step.reads.empty() && *rc::gen::arbitrary<bool>()) step.overwrites = {{In{0}, Out{0}}};
    }

    const MemoryPlan plan = plan_memory(sizes, steps);
    std::vector<int> owners(plan.bytes / kAlignment, -1);
    const auto units = [&](int buffer) {
      RC_ASSERT(plan.offsets[buffer] + sizes[buffer] <= plan.bytes);
      return std::span(owners).subspan(plan.offsets[buffer] / kAlignment, sizes[buffer] / kAlignment);
    };
    const auto is_intact = [&](int buffer) {
      return std::ranges::all_of(units(buffer), [&](int owner) { return owner == buffer; });
    };
    for (const BufferUse& step : steps) {
      RC_ASSERT(std::ranges::all_of(step.reads, is_intact));
      for (const int buffer : step.writes) std::ranges::fill(units(buffer), buffer);
      RC_ASSERT(std::ranges::all_of(step.writes, is_intact));
      RC_ASSERT(std::all_of(step.reads.begin() + step.overwrites.size(), step.reads.end(), is_intact));
    }
  }));
}

}  // namespace
}  // namespace cnnbench
