#include "backend/cpu/conv/engine.h"
#include "backend/cpu/int8/candidates.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/int8/convolution.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/int8/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
#include "backend/cpu/int8/depthwise-inl.h"
#include "backend/cpu/int8/direct-inl.h"
#include "backend/cpu/int8/winograd-inl.h"

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

void run_int8_task(const Int8Plan& plan, const Int8Operands& operands, int32_t* scratch, int thread) {
  const Range rows = plan.rows[thread / plan.columns.parts], columns = plan.columns[thread % plan.columns.parts];
  if (plan.method == Int8Method::kDepthwise) return convolve_depthwise(plan, operands, rows, columns, scratch);
  const auto run = plan.is_winograd()                  ? convolve_by_winograd
                   : plan.method == Int8Method::kBytes ? convolve_directly<true>
                                                       : convolve_directly<false>;
  const int64_t grain = plan.block_rows % 12 == 0 ? 12 : plan.block_rows % kTileRows == 0 ? kTileRows : 1;
  const Partition blocks{rows.size(), grain, divide_up(rows.size(), plan.block_rows)};
  for (int64_t block = 0; block < blocks.parts; ++block)
    run(plan, operands, within(rows, blocks[block]), columns, scratch);
}

// Returns the number of operations done.
double multiply_in_the_cache() {
  constexpr int64_t kRounds = 500, kRows = 12, kDepth = 4096 / kPanel;
  alignas(64) int32_t left[kRows][kDepth] = {}, right[kDepth][kPanel] = {}, sums[kRows][kPanel];
  const IntegerFactors factors{
      reinterpret_cast<std::byte*>(left), sizeof(left[0]), right[0], kDepth, right[0], sums, false};
  for (int64_t round = 0; round < kRounds; ++round) multiply_integers<true>(factors, kRows, kPanel);
  return 2.0 * kRounds * kRows * 4 * kDepth * kPanel;
}

bool adds_byte_products() { return kHasByteProducts; }

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(run_int8_task);
HWY_EXPORT(multiply_in_the_cache);
HWY_EXPORT(adds_byte_products);

bool has_byte_products() { return HWY_DYNAMIC_DISPATCH(adds_byte_products)(); }

void convolve(const Int8Plan& plan, const Int8Operands& operands, int32_t* scratch) {
  const auto run = HWY_DYNAMIC_POINTER(run_int8_task);
  parallel_for(thread_count(), [&](Part part) {
    if (part.index < plan.threads()) run(plan, operands, scratch + part.index * plan.thread_words(), part.index);
  });
}

double measure_int8_peak() { return best_rate_of(HWY_DYNAMIC_POINTER(multiply_in_the_cache)); }

}  // namespace cnnbench::cpu
#endif
