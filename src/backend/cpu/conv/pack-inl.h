// This file packs the windows of a tensor into a GEMM operand (im2col). While it copies, it adds the padding, widens
// the elements and applies a fused batch norm.

#if defined(CNNBENCH_BACKEND_CPU_CONV_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_PACK_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_PACK_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_PACK_INL_H
#endif

#include "backend/cpu/conv/engine.h"
#include "backend/cpu/conv/micro_kernel-inl.h"
#include "backend/cpu/kernels/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// All functions here store whole vectors, in ascending order. So each row needs one spare vector after its end.

template <class To>
HWY_INLINE void fill_zeros(To* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) store(splat(0), to + i, AllLanes{});
}

template <class From, class To>
HWY_INLINE void copy_elements(const From* from, int64_t count, To* to) {
  if constexpr (std::is_same_v<From, To>) {
    const hn::ScalableTag<To> tag;
    constexpr int64_t kStep = hn::MaxLanes(tag);
    int64_t i = 0;
    for (; i + kStep <= count; i += kStep) hn::StoreU(hn::LoadU(tag, from + i), tag, to + i);
    if (i < count) hn::StoreU(hn::LoadN(tag, from + i, count - i), tag, to + i);
  } else {
    for_each_vector(0, count,
                    [=](int64_t i, auto lanes) CNNBENCH_INLINE { store(load(from + i, lanes), to + i, AllLanes{}); });
  }
}

HWY_INLINE void transpose(Vec (&square)[kLanes]) {
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vec mixed[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(kFloats, square[i], square[i + kLanes / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, square[i], square[i + kLanes / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = mixed[i];
  }
}

// Uses the same arithmetic as the batch norm kernels, so that all kernels agree on which values the activation clamps.
template <class Lanes>
HWY_INLINE Vec normalise(const Source& source, Vec centred, int64_t channel, Lanes lanes) {
  return hn::MulAdd(centred, load(source.scale + channel, lanes), load(source.beta + channel, lanes));
}

template <class Lanes>
HWY_INLINE Vec finish_gradient(const Source& source, Vec dz, Vec x, int64_t channel, Lanes lanes) {
  return hn::NegMulAdd(x - load(source.mean + channel, lanes), load(source.slope + channel, lanes),
                       normalise(source, dz, channel, lanes));
}

// Normalises and activates some channels of one pixel. `from` and `to` point at the first of those channels.
template <class Function, class From, class To>
HWY_INLINE void copy_normalised(Function function, const Source& source, const From* from, Range channels, To* to) {
  for_each_vector(0, channels.size(), [&](int64_t i, auto lanes) CNNBENCH_INLINE {
    const int64_t c = channels.begin + i;
    const Vec centred = load(from + i, lanes) - load(source.mean + c, lanes);
    store(activate(function, normalise(source, centred, c, lanes)), to + i, AllLanes{});
  });
}

// Its code is long, and would slow down the loops that only clamp.
template <class From, class To>
HWY_NOINLINE void copy_curved(const Source& source, const From* from, Range channels, To* to) {
  const Source local = source;
  copy_normalised(Curved{source.activation}, local, from, channels, to);
}

template <class From, class To>
HWY_NOINLINE void copy_gradient(const Source& source, const From* dz, Range channels, To* to) {
  const Source local = source;
  const From* x = static_cast<const From*>(local.x) + (dz - static_cast<const From*>(local.data));
  for_each_vector(0, channels.size(), [&](int64_t i, auto lanes) CNNBENCH_INLINE {
    store(finish_gradient(local, load(dz + i, lanes), load(x + i, lanes), channels.begin + i, lanes), to + i,
          AllLanes{});
  });
}

template <class From, class To>
HWY_INLINE void copy_normalised(const Source& source, const From* from, Range channels, To* to) {
  if (source.x != nullptr) return copy_gradient(source, from, channels, to);
  if (!is_clamp(source.activation)) return copy_curved(source, from, channels, to);
  copy_normalised(clamp_of(source.activation), source, from, channels, to);
}

inline constexpr int64_t kRun = std::min(kPanel, kLineWords);  // No group of channels is shorter.

// Where pack_pixels writes. A pixel's channels come in groups, whose size is kPanel or kLineWords.
struct Destination {
  float* first;
  int64_t pixel_step;
  int64_t group = kPanel;
  int64_t group_step = kPanel;
};

// Packs some channels of consecutive pixels as floats. Unless `ahead` is 0, it prefetches that many elements later.
void pack_pixels(const Source& source, int64_t all_channels, Range pixels, Range channels, Destination to,
                 int64_t ahead = 0);

// Packs one row for each position. The row holds the range `elements` of that window, counted in H, W, C order.
template <class From, class To>
void pack_windows(const Source source, const WindowGeometry windows, Range positions, Range elements, To* rows,
                  int64_t row_step) {
  const int64_t channels = windows.channels, run = windows.columns.size * channels,
                width = windows.columns.input * channels;
  if (elements.size() == 0) return;
  const Range window_rows{elements.begin / run, divide_up(elements.end, run)};
  Lines lines(windows, positions);
  while (const Line* line = lines.next()) {
    for (int64_t u = window_rows.begin; u < window_rows.end; ++u) {
      const int64_t row = windows.rows.start(line->row) + u;
      const bool is_inside = row >= 0 && row < windows.rows.input;
      const From* from =
          static_cast<const From*>(source.data) + (is_inside ? windows.pixel(line->picture, row, 0) * channels : 0);
      // A row of a window is a contiguous part of an image row, except for the padding at its ends.
      const int64_t first = std::max<int64_t>(elements.begin - u * run, 0);
      const int64_t count = std::min(elements.end - u * run, run) - first, first_channel = first % channels;
      const int64_t whole_vectors = round_up(count, kLanes);
      To* to = rows + line->index * row_step + u * run + first - elements.begin;
      for (int64_t column = line->columns.begin; column < line->columns.end; ++column, to += row_step) {
        const int64_t start = windows.columns.start(column) * channels + first;
        if (is_inside && source.scale == nullptr && start >= 0 && start + whole_vectors <= width) {
          copy_elements(from + start, whole_vectors, to);  // Most windows take this short cut.
          continue;
        }
        const int64_t begin = is_inside ? std::clamp<int64_t>(-start, 0, count) : count;
        const int64_t end = std::clamp(width - start, begin, count);
        fill_zeros(to, begin);
        if (source.scale == nullptr) {
          if (begin < end) copy_elements(from + (start + begin), end - begin, to + begin);
        } else {
          for (int64_t i = begin, c = begin == 0 ? first_channel : 0; i < end; i += channels - c, c = 0)
            copy_normalised(source, from + (start + i), {c, std::min(channels, c + end - i)}, to + i);
        }
        fill_zeros(to + end, count - end);
      }
    }
  }
}

// The rows of a GEMM operand, `step` words apart.
struct Rows {
  const float* words;
  int64_t step;
};

// Returns the rows in place if the tensor already has that layout, and otherwise packs them into `room`. A row with an
// odd number of bf16 terms is padded with a zero.
HWY_INLINE Rows rows_of(const Source& source, const WindowGeometry& windows, bool pairs, Range positions,
                        Range elements, float* room, int64_t room_step, int64_t grain) {
  const int64_t terms = pairs ? 2 : 1;
  if (windows.is_pixel_by_pixel() && source.scale == nullptr && source.gates == nullptr &&
      source.dtype == (pairs ? DType::kBF16 : DType::kF32) && windows.channels % (grain * terms) == 0) {
    const int64_t first = positions.begin * windows.channels + elements.begin;
    return {static_cast<const float*>(source.data) + first / terms, windows.channels / terms};
  }
  if (!pairs && windows.is_pixel_by_pixel()) {
    pack_pixels(source, windows.channels, positions, elements, {room, room_step});
  } else if (!pairs) {
    with_stored_type(source.dtype, [&]<class T>(T) HWY_ATTR {
      pack_windows<T>(source, windows, positions, elements, room, room_step);
    });
  } else if constexpr (kHasPairs) {
    auto* halves = reinterpret_cast<hwy::bfloat16_t*>(room);
    pack_windows<hwy::bfloat16_t>(source, windows, positions, elements, halves, 2 * room_step);
    for (int64_t row = 0; row < positions.size() && elements.size() % 2 == 1; ++row)
      halves[2 * row * room_step + elements.size()] = {};
  }
  return {room, room_step};
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
