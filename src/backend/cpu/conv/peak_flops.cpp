#include <atomic>

#include <hwy/nanobenchmark.h>

#include "backend/cpu/conv/engine.h"
#include "base/stopwatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/peak_flops.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/micro_kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Enough independent multiply-adds to hide their latency, and few enough to stay in registers.
constexpr int kChains = kTileRows * kTileVectors;

// Returns the number of operations done.
template <bool kPairs>
double run_chains(int64_t rounds) {
  Vec sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = splat(i * hwy::Unpredictable1());
  const Vec factor = splat(0.5F * hwy::Unpredictable1());
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll kChains
    for (Vec& sum : sums) sum = multiply_add<kPairs>(factor, factor, sum);
  }
  float total = 0;
  for (const Vec sum : sums) total += hn::ReduceSum(kFloats, sum);
  hwy::PreventElision(total);
  return 2.0 * rounds * kChains * kLanes * (kPairs ? 2 : 1);
}

double multiply_and_add([[maybe_unused]] bool pairs) {
  constexpr int64_t kRounds = 24'000'000 / kChains;
  if constexpr (kHasPairs) {
    if (pairs) return run_chains<true>(kRounds);
  }
  return run_chains<false>(kRounds);
}

int64_t target() { return HWY_TARGET; }

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(multiply_and_add);
HWY_EXPORT(target);

double best_rate_of(absl::FunctionRef<double()> work) {
  double best = 0;
  for (int burst = 0; burst < 10; ++burst) {
    std::atomic<double> operations = 0;
    const Stopwatch stopwatch;
    parallel_for(thread_count(), [&](Part) { operations += work(); });
    best = std::max(best, operations / stopwatch.seconds());
  }
  return best;
}

double measure_peak_flops(bool pairs) {
  return best_rate_of([=] { return HWY_DYNAMIC_DISPATCH(multiply_and_add)(pairs); });
}

const char* instruction_set() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(target)()); }

}  // namespace cnnbench::cpu
#endif
