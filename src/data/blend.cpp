#include "data/blend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/blend.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace cnnbench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// In both functions, `count` is the number of taps. It may be a compile-time constant, so that the loops unroll.
template <class Count>
void blend_rows(const Pixels& source, const int32_t* cells, const float* weights, Count count,
                float* HWY_RESTRICT line) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<int32_t, decltype(floats)> integers;
  const hn::Rebind<uint8_t, decltype(floats)> bytes;
  const auto sum_of = [&](auto load) HWY_ATTR {
    auto sum = hn::Zero(floats);
    for (int64_t tap = 0; tap < count; ++tap) {
      const auto values = hn::ConvertTo(floats, hn::PromoteTo(integers, load(source.row(cells[tap]))));
      sum = hn::MulAdd(hn::Set(floats, weights[tap]), values, sum);
    }
    return sum;
  };
  const int64_t size = 3 * source.size.width, lanes = hn::Lanes(floats);
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes)
    hn::StoreU(sum_of([&](const uint8_t* row) HWY_ATTR { return hn::LoadU(bytes, row + i); }), floats, line + i);
  const auto rest = sum_of([&](const uint8_t* row) HWY_ATTR { return hn::LoadN(bytes, row + i, size - i); });
  hn::StoreN(rest, floats, line + i, size - i);
}

// A vector holds one pixel, and a fourth float that the next pixel overwrites.
template <class Count>
void blend_columns(const float* line, const Taps& columns, Count count, const Normalization& normalization,
                   float* HWY_RESTRICT output) {
  const hn::FixedTag<float, 4> floats;
  const auto& [means, deviations] = normalization;
  const auto mean = hn::Dup128VecFromValues(floats, means[0], means[1], means[2], 0);
  const auto scale = hn::Dup128VecFromValues(floats, 1 / deviations[0], 1 / deviations[1], 1 / deviations[2], 0);
  const int32_t* cells = columns.cells.data();
  const float* weights = columns.weights.data();
  const auto pixel = [&](int64_t x) HWY_ATTR {
    auto sum = hn::Zero(floats);
    for (int64_t tap = x * count; tap < (x + 1) * count; ++tap)
      sum = hn::MulAdd(hn::Set(floats, weights[tap]), hn::LoadU(floats, line + 3 * cells[tap]), sum);
    return hn::Mul(hn::Sub(sum, mean), scale);
  };
  const int64_t last = columns.outputs() - 1;
  for (int64_t x = 0; x < last; ++x) hn::StoreU(pixel(x), floats, output + 3 * x);
  hn::StoreN(pixel(last), floats, output + 3 * last, 3);
}

// Rows are blended first, because that pass reads contiguous memory.
void blend_both(const Pixels& source, const Taps& rows, const Taps& columns, const Normalization& normalization,
                float* line, float* output) {
  const auto run = [&](auto row_taps, auto column_taps) HWY_ATTR {
    for (int64_t y = 0; y < rows.outputs(); ++y) {
      blend_rows(source, &rows.cells[y * row_taps], &rows.weights[y * row_taps], row_taps, line);
      blend_columns(line, columns, column_taps, normalization, output + 3 * y * columns.outputs());
    }
  };
  constexpr std::integral_constant<int64_t, 2> kBilinear;
  rows.count == kBilinear&& columns.count == kBilinear ? run(kBilinear, kBilinear) : run(rows.count, columns.count);
}

void round_all(std::span<const float> values, uint8_t* output) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<uint8_t, decltype(floats)> bytes;
  for (size_t i = 0; i < values.size(); i += hn::Lanes(floats)) {
    const size_t left = values.size() - i;
    hn::StoreN(hn::DemoteTo(bytes, hn::NearestInt(hn::LoadN(floats, &values[i], left))), bytes, output + i, left);
  }
}

}  // namespace
}  // namespace cnnbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench {

HWY_EXPORT(blend_both);
HWY_EXPORT(round_all);

void blend(const Pixels& source, const Taps& rows, const Taps& columns, const Normalization& normalization, float* line,
           float* output) {
  HWY_DYNAMIC_DISPATCH(blend_both)(source, rows, columns, normalization, line, output);
}

void round_to_bytes(std::span<const float> values, uint8_t* bytes) { HWY_DYNAMIC_DISPATCH(round_all)(values, bytes); }

}  // namespace cnnbench
#endif
