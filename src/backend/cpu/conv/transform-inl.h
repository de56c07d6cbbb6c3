// This file applies Winograd's and Strassen's transforms, to one vector of channels at a time.

#if defined(CNNBENCH_BACKEND_CPU_CONV_TRANSFORM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_TRANSFORM_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_TRANSFORM_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_TRANSFORM_INL_H
#endif

#include "backend/cpu/conv/pack-inl.h"
#include "backend/cpu/conv/strassen.h"
#include "backend/cpu/conv/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// After unrolling, the compiler removes the tests on the coefficients. A 1 starts the sum, and a 0 costs nothing.
template <size_t kTerms>
HWY_INLINE Vec dot(const std::array<float, kTerms>& coefficients, const Vec (&terms)[kTerms]) {
  size_t start = 0;
#pragma GCC unroll 7
  for (size_t i = 1; i < kTerms; ++i) start = coefficients[i] == 1 || coefficients[start] == 0 ? i : start;
  Vec sum = coefficients[start] == 1 ? terms[start] : splat(coefficients[start]) * terms[start];
#pragma GCC unroll 7
  for (size_t i = 0; i < kTerms; ++i) {
    if (i == start || coefficients[i] == 0) continue;
    sum = coefficients[i] == 1    ? sum + terms[i]
          : coefficients[i] == -1 ? sum - terms[i]
                                  : hn::MulAdd(splat(coefficients[i]), terms[i], sum);
  }
  return sum;
}

// Computes M x, where M is kMatrix. It gets x from read(index), and passes the result to write(index, value).
template <const auto& kMatrix, class Read, class Write>
HWY_INLINE void combine(Read read, Write write) {
  constexpr int kOut = kMatrix.size(), kIn = kMatrix[0].size();
  Vec terms[kIn];
#pragma GCC unroll 7
  for (int i = 0; i < kIn; ++i) terms[i] = read(i);
#pragma GCC unroll 7
  for (int i = 0; i < kOut; ++i) write(i, dot(kMatrix[i], terms));
}

// Computes kDown X kAcross'. It gets X from read(row, column), and passes the result to write(row, column, value).
template <const auto& kDown, const auto& kAcross, class Read, class Write>
HWY_INLINE void transform(Read read, Write write) {
  constexpr int kRows = kDown.size(), kColumns = kAcross[0].size();
  Vec half[kRows][kColumns];
#pragma GCC unroll 6
  for (int j = 0; j < kColumns; ++j) {
    combine<kDown>([&](int i) CNNBENCH_INLINE { return read(i, j); },
                   [&](int i, Vec value) CNNBENCH_INLINE { half[i][j] = value; });
  }
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    combine<kAcross>([&](int j) CNNBENCH_INLINE { return half[i][j]; },
                     [&](int j, Vec value) CNNBENCH_INLINE { write(i, j, value); });
  }
}

// The same transform for matrices in memory. `from_row`, `from_cell` and `to_cell` are strides, in floats.
template <const auto& kDown, const auto& kAcross>
HWY_INLINE void transform(const float* from, int64_t from_row, int64_t from_cell, float* to, int64_t to_cell) {
  transform<kDown, kAcross>([=](int i, int j)
                                CNNBENCH_INLINE { return load(from + i * from_row + j * from_cell, AllLanes{}); },
                            [=](int i, int j, Vec value)
                                CNNBENCH_INLINE { store(value, to + (i * kAcross.size() + j) * to_cell, AllLanes{}); });
}

// Calls body(matrices for the rows, matrices for the columns).
template <int kTaps = 2, class Body>
HWY_INLINE void with_matrices(const Products& plan, Body body) {
  using Transformed = winograd::Matrices<kTaps>;
  using Plain = winograd::Matrices<1>;
  if constexpr (kTaps + 1 < kTileSide) {
    if (std::max(plan.down.taps, plan.across.taps) > kTaps) return with_matrices<kTaps + 1>(plan, body);
  }
  if (plan.down.taps == 1) return body(Plain(), Transformed());
  plan.across.taps == 1 ? body(Transformed(), Plain()) : body(Transformed(), Transformed());
}

// The tiles of a tensor that Winograd's method transforms.
struct Tiles {
  const Source& source;
  const WindowGeometry& windows;
  TiledAxis down, across;
};

// The cells that a few consecutive tiles cover, as floats in the layout [row][column][term]. The terms of a cell are
// the channels of each piece in turn.
struct Strip {
  static constexpr int64_t kTerms = 64, kTiles = 4;
  static constexpr int64_t kWidth = (kTiles - 1) * (kTileSide - 1) + kTileSide;
  static constexpr int64_t kCellStep = kTerms + kLanes;  // A run of channels may end in the middle of a vector.

  // The kind of copy is chosen outside the loops, because a cell has only a few vectors.
  template <class From>
  HWY_NOINLINE void pack(const Tiles& tiles, const Line& line, Extent cells, Range terms) {
    const auto with = [&](auto copy) CNNBENCH_INLINE { copy_cells<From>(tiles, line, cells, terms, copy); };
    const Source source = tiles.source;  // Stores cannot alias this copy.
    if (source.scale == nullptr) {
      with([](const From* from, Range channels, float* to) CNNBENCH_INLINE {
        channels.size() == kTerms ? copy_elements(from, kTerms, to) : copy_elements(from, channels.size(), to);
      });
    } else if (source.x == nullptr && is_clamp(source.activation)) {
      with([&, clamp = clamp_of(source.activation)](const From* from, Range channels, float* to)
               CNNBENCH_INLINE { copy_normalised(clamp, source, from, channels, to); });
    } else {
      with([&](const From* from, Range channels, float* to)
               CNNBENCH_INLINE { copy_normalised(tiles.source, from, channels, to); });
    }
  }

  template <class From, class Copy>
  HWY_INLINE void copy_cells(const Tiles tiles, const Line line, Extent cells, Range terms, Copy copy) {
    const auto* data = static_cast<const From*>(tiles.source.data);
    const WindowGeometry windows = tiles.windows;
    const int64_t width = windows.columns.input, step = windows.channels, stride = tiles.across.stride;
    for (int64_t term = terms.begin; term < terms.end; term += step - term % step) {
      const Range channels{term % step, std::min(step, term % step + terms.end - term)};
      const int64_t piece = term / step;
      const int64_t top = windows.rows.start(line.row) + tiles.down.cell(piece / tiles.across.pieces, 0);
      const int64_t left =
          windows.columns.start(line.columns.begin) + tiles.across.cell(piece % tiles.across.pieces, 0);
      for (int64_t u = 0; u < cells.height; ++u) {
        const int64_t row = top + u * tiles.down.stride;
        const bool is_inside = row >= 0 && row < windows.rows.input;
        const int64_t start = windows.pixel(line.picture, row, 0) * step + channels.begin;
        float* to = pixels[u][0] + (term - terms.begin);
        for (int64_t column = left; column < left + cells.width * stride; column += stride, to += kCellStep) {
          if (!is_inside || column < 0 || column >= width) {
            fill_zeros(to, channels.size());
          } else {
            copy(data + (start + column * step), channels, to);
          }
        }
      }
    }
  }

  alignas(64) float pixels[kTileSide][kWidth][kCellStep];
};

// Transforms the tiles at the given positions. place(position, term) returns where to store the vector of the first
// point, and its arguments are relative to the starts of the ranges. The other points follow at a stride of
// `point_step`.
template <const auto& kDown, const auto& kAcross, class Place>
HWY_NOINLINE void transform_tiles(const Tiles& tiles, Range positions, Range terms, int64_t point_step, Place place) {
  Strip strip;
  const int64_t tile_step = tiles.windows.columns.stride / tiles.across.stride;
  Lines lines(tiles.windows, positions, Strip::kTiles);
  while (const Line* line = lines.next()) {
    const Extent cells(kDown[0].size(), (line->columns.size() - 1) * tile_step + kAcross[0].size());
    for (int64_t first = terms.begin; first < terms.end; first += Strip::kTerms) {
      const Range some{first, std::min(first + Strip::kTerms, terms.end)};
      with_stored_type(tiles.source.dtype, [&]<class T>(T) HWY_ATTR { strip.pack<T>(tiles, *line, cells, some); });
      for (int64_t tile = 0; tile < line->columns.size(); ++tile) {
        for (int64_t c = 0; c < some.size(); c += kLanes) {
          transform<kDown, kAcross>(&strip.pixels[0][tile * tile_step][c], Strip::kWidth * Strip::kCellStep,
                                    Strip::kCellStep, place(line->index + tile, first - terms.begin + c), point_step);
        }
      }
    }
  }
}

template <class Place>
void transform_inputs(const Products& plan, const Source& source, Range positions, Range terms, int64_t point_step,
                      Place place) {
  with_matrices(plan, [&]<class Down, class Across>(Down, Across) HWY_ATTR {
    transform_tiles<Down::kFromInputs, Across::kFromInputs>({source, plan.windows, plan.down, plan.across}, positions,
                                                            terms, point_step, place);
  });
}

// Rows of scratch space for windows that must be packed first.
struct Room {
  float* words;
  int64_t step;
  int64_t rows;
};

// Writes Strassen's sums of the pair of windows at each position. `place` and `point_step` are as in transform_tiles.
template <const auto& kSums, class Place>
HWY_NOINLINE void fold_windows(const Products& plan, const Source& source, const WindowGeometry& windows,
                               Range positions, Range words, Room room, int64_t point_step, Place place) {
  const int64_t half = words.size(), in_picture = plan.positions_per_picture();
  for (Range some{0, positions.begin}; some.end < positions.end;) {
    some = {some.end, std::min({some.end + room.rows / 2, positions.end, round_up(some.end + 1, in_picture)})};
    const Range unfolded = plan.windows_at(some);
    const Rows rows = rows_of(source, windows, false, unfolded, plan.unfolded(words), room.words, room.step, kLanes);
    for (int64_t line = 0; line < half; line += kRun) {
      for (int64_t i = 0; i < some.size(); ++i) {
        const bool is_pair = 2 * i + 1 < unfolded.size();
#pragma GCC unroll 4
        for (int64_t c = line; c < line + kRun; c += kLanes) {
          const float* from = rows.words + 2 * i * rows.step + c;
          float* to = place(some.begin - positions.begin + i, c);
          combine<kSums>(
              [=](int block) CNNBENCH_INLINE {
                if (block >= 2 && !is_pair) return splat(0);
                return load(from + block / 2 * rows.step + block % 2 * half, AllLanes{});
              },
              [=](int point, Vec sum) CNNBENCH_INLINE { store(sum, to + point * point_step, AllLanes{}); });
        }
      }
    }
  }
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
