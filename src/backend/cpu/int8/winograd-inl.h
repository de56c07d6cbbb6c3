// Winograd's F(4x4, 3x3) in integers, with no rounding. convolution.cpp includes this once for each instruction set.
//
// At the points 0, ±1 and ±2, only the filter's matrix has fractions, and 24 times it is whole. So the transforms give
// 24 * 24 = 64 * 9 times each sum. The transformed inputs and weights fit in 16 bits, if the filter's last row takes
// only 6 of its 24 and leaves the rest to the result's matrix.
//
// The sums in between wrap around at 32 bits. That does no harm, as 9 has an inverse modulo 2^32: multiplying by it
// leaves 64 times the sum, which is right if the sum is below 2^25. With bytes centred on 0, that holds for up to 224
// channels. More channels go in chunks.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

using HalfVec = hn::Vec<Halves>;
constexpr int kCentre = 128;
constexpr int kResultSide = 4;

template <class Read, class Write>
HWY_INLINE void transform_six_inputs(Read read, Write write) {
  const HalfVec d0 = read(0), d1 = read(1), d2 = read(2), d3 = read(3), d4 = read(4), d5 = read(5);
  const HalfVec even = d4 - d2, odd = d3 - d1, far_even = d4 - hn::ShiftLeft<2>(d2),
                far_odd = d3 - hn::ShiftLeft<2>(d1);
  write(0, hn::ShiftLeft<2>(d0 - d2) + even);
  write(1, far_even + far_odd);
  write(2, far_even - far_odd);
  write(3, even + odd + odd);
  write(4, even - odd - odd);
  write(5, d5 - d3 - hn::ShiftLeft<2>(odd));
}

template <class Read, class Write>
HWY_INLINE void transform_six_sums(Read read, Write write) {
  const IntegerVec m1 = read(1), m2 = read(2), m3 = read(3), m4 = read(4);
  const IntegerVec even = m1 + m2, odd = m1 - m2, far_even = m3 + m4, far_odd = m3 - m4, twice = far_odd + far_odd;
  write(0, read(0) + even + far_even);
  write(1, odd + twice);
  write(2, even + hn::ShiftLeft<2>(far_even));
  write(3, odd + hn::ShiftLeft<2>(twice + read(5)));
}

// `cells` points at each pixel of a tile. The result for a point starts `point_step` after that for the one before.
template <bool kIsWhole>
HWY_INLINE void transform_input_tile(const uint8_t* const (&cells)[kTileSide][kTileSide], int64_t c, size_t count,
                                     int16_t* to, int64_t point_step) {
  const hn::Rebind<uint8_t, Halves> bytes;
  HalfVec half[kTileSide][kTileSide];
#pragma GCC unroll 6
  for (int j = 0; j < kTileSide; ++j) {
    transform_six_inputs(
        [&](int i) CNNBENCH_INLINE {
          const uint8_t* from = cells[i][j] + c;
          return hn::PromoteTo(kHalves, kIsWhole ? hn::LoadU(bytes, from) : hn::LoadN(bytes, from, count));
        },
        [&](int i, HalfVec value) CNNBENCH_INLINE { half[i][j] = value; });
  }
#pragma GCC unroll 6
  for (int i = 0; i < kTileSide; ++i) {
    transform_six_inputs([&](int j) CNNBENCH_INLINE { return half[i][j]; },
                         [&](int j, HalfVec value) CNNBENCH_INLINE {
                           // A constant reaches only this point, and there 36 times over.
                           if (i == 1 && j == 1) value -= hn::Set(kHalves, 36 * kCentre);
                           hn::StoreU(value, kHalves, to + (i * kTileSide + j) * point_step + c);
                         });
  }
}

HWY_NOINLINE void transform_input_tiles(const Int8Plan& plan, const Int8Operands& operands, Range tiles,
                                        int32_t* scratch) {
  constexpr int64_t kStep = hn::MaxLanes(kHalves);
  const WindowGeometry windows = plan.windows;
  const int64_t channels = windows.channels, point_step = 2 * plan.point_words(), row_step = 2 * plan.row_words();
  auto* padding = reinterpret_cast<uint8_t*>(scratch + Int8Plan::kPoints * plan.point_words());
  std::fill_n(padding, channels, *operands.x_levels.zeros);
  auto* to = reinterpret_cast<int16_t*>(scratch);
  Lines lines(windows, tiles, 1);
  for (; const Line* line = lines.next(); to += row_step) {
    const uint8_t* cells[kTileSide][kTileSide];
    for (int i = 0; i < kTileSide; ++i) {
      for (int j = 0; j < kTileSide; ++j) {
        const int64_t row = windows.rows.start(line->row) + i, column = windows.columns.start(line->columns.begin) + j;
        const bool is_inside = row >= 0 && row < windows.rows.input && column >= 0 && column < windows.columns.input;
        cells[i][j] = is_inside ? operands.x + windows.pixel(line->picture, row, column) * channels : padding;
      }
    }
    int64_t c = 0;
    for (; c + kStep <= channels; c += kStep) transform_input_tile<true>(cells, c, kStep, to, point_step);
    if (c < channels) transform_input_tile<false>(cells, c, channels - c, to, point_step);
  }
}

// Turns one vector of a tile's sums into its 16 results, and adds `earlier`, which has a step of its own.
HWY_NOINLINE void transform_result_tile(const int32_t* sums, int64_t point_step, const int32_t* earlier,
                                        int64_t earlier_step, bool gives_floats, int32_t* to) {
  constexpr auto kInverseOfNine = static_cast<int32_t>(0x38E38E39);
  IntegerVec half[kResultSide][kTileSide];
#pragma GCC unroll 6
  for (int j = 0; j < kTileSide; ++j) {
    transform_six_sums([&](int i)
                           CNNBENCH_INLINE { return hn::LoadU(kIntegers, sums + (i * kTileSide + j) * point_step); },
                       [&](int i, IntegerVec value) CNNBENCH_INLINE { half[i][j] = value; });
  }
#pragma GCC unroll 4
  for (int i = 0; i < kResultSide; ++i) {
    transform_six_sums([&](int j) CNNBENCH_INLINE { return half[i][j]; },
                       [&](int j, IntegerVec value) CNNBENCH_INLINE {
                         const int pixel = i * kResultSide + j;
                         value = hn::ShiftRight<6>(value * hn::Set(kIntegers, kInverseOfNine)) +
                                 hn::LoadU(kIntegers, earlier + pixel * earlier_step);
                         if (gives_floats) value = hn::BitCast(kIntegers, hn::ConvertTo(kFloats, value));
                         hn::StoreU(value, kIntegers, to + pixel * kPanel);
                       });
  }
}

void convolve_by_winograd(const Int8Plan& plan, const Int8Operands& operands, Range tiles, Range columns,
                          int32_t* scratch) {
  constexpr int64_t kTileWords = kResultSide * kResultSide * kPanel;
  static constexpr int32_t kZeros[kPanel] = {};
  const Window& window = plan.shape.window;
  const int64_t point_words = plan.point_words(), sums_words = plan.sums_words();
  int32_t *const sums = scratch + plan.input_words(), *const results = sums + Int8Plan::kPoints * sums_words;
  transform_input_tiles(plan, operands, tiles, scratch);
  IntegerFactors factors{.row_bytes = plan.row_words() * int64_t{sizeof(int32_t)},
                         .right = operands.packed_filter + plan.panel_start(columns.begin),
                         .starts = kZeros};
  for (int64_t column = columns.begin; column < columns.end; column += kPanel) {
    const Range panel{column, std::min(column + kPanel, columns.end)};
    int32_t corrections[kPanel];
    write_corrections(operands, panel, kCentre, corrections);
    for (int64_t part = 0; part < plan.chunks.parts; ++part) {
      const Range chunk = plan.chunks[part];
      factors.depth = chunk.size();
      for (int64_t point = 0; point < Int8Plan::kPoints; ++point, factors.right += factors.depth * kPanel) {
        factors.left = reinterpret_cast<const std::byte*>(scratch + point * point_words + chunk.begin);
        factors.sums = sums + point * sums_words;
        multiply_integers<false>(factors, tiles.size(), panel.size());
      }
      for (int64_t tile = 0; tile < tiles.size(); ++tile) {
        for (int64_t c = 0; c < panel.size(); c += kLanes) {
          int32_t* own = results + tile * kTileWords + c;
          transform_result_tile(sums + tile * kPanel + c, sums_words, part == 0 ? corrections + c : own,
                                part == 0 ? 0 : kPanel, part + 1 == plan.chunks.parts, own);
        }
      }
    }
    const Int8Epilogue epilogue(plan, operands, panel);
    Lines lines(plan.windows, tiles, 1);
    while (const Line* line = lines.next()) {
      const int64_t top = line->row * kResultSide, left = line->columns.begin * kResultSide;
      epilogue.finish({.sums = reinterpret_cast<const float*>(results + line->index * kTileWords),
                       .first_pixel = (line->picture * window.rows.output + top) * window.columns.output + left,
                       .columns = std::min<int64_t>(kResultSide, window.columns.output - left),
                       .rows = std::min<int64_t>(kResultSide, window.rows.output - top),
                       .row_step = kResultSide});
    }
  }
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
