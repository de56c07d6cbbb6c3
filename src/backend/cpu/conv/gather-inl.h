// Copies windows out of a tensor for a product: padded, widened and normalised on the way.

#if defined(CNNBENCH_BACKEND_CPU_CONV_GATHER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_CONV_GATHER_INL_H
#undef CNNBENCH_BACKEND_CPU_CONV_GATHER_INL_H
#else
#define CNNBENCH_BACKEND_CPU_CONV_GATHER_INL_H
#endif

#include "backend/cpu/conv/engine.h"
#include "backend/cpu/conv/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// Everything here stores whole vectors, in rising order. So a row needs a vector to spare after it.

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

// As batch norm's own kernels compute it, so that all agree on where the activation cuts off.
template <class Lanes>
HWY_INLINE Vec normalise(const Source& source, Vec centred, int64_t channel, Lanes lanes) {
  return hn::MulAdd(centred, load(source.scale + channel, lanes), load(source.beta + channel, lanes));
}

// Of one pixel, from the first of those channels on.
template <class From, class To>
HWY_INLINE void copy_normalised(const Source& source, const From* from, Range channels, To* to) {
  for_each_vector(0, channels.size(), [&](int64_t i, auto lanes) CNNBENCH_INLINE {
    const int64_t c = channels.begin + i;
    const Vec centred = load(from + i, lanes) - load(source.mean + c, lanes);
    store(activate(source.clamp, normalise(source, centred, c, lanes)), to + i, AllLanes{});
  });
}

// Some elements of each window, taken in H, W, C order, as one row for each position.
template <class From, class To>
void gather_windows(const Source source, const Walk walk, Range positions, Range elements, To* rows, int64_t row_step) {
  const int64_t channels = walk.channels, run = walk.columns.size * channels, width = walk.columns.input * channels;
  if (elements.size() == 0) return;
  const Range window_rows{elements.begin / run, divide_up(elements.end, run)};
  Lines lines(walk, positions);
  while (const Line* line = lines.next()) {
    for (int64_t u = window_rows.begin; u < window_rows.end; ++u) {
      const int64_t row = walk.rows.start(line->row) + u;
      const bool is_inside = row >= 0 && row < walk.rows.input;
      const From* from =
          static_cast<const From*>(source.data) + (is_inside ? walk.pixel(line->picture, row, 0) * channels : 0);
      // A row of a window is a run of the picture's row, but for the padding at its ends.
      const int64_t first = std::max<int64_t>(elements.begin - u * run, 0);
      const int64_t count = std::min(elements.end - u * run, run) - first, first_channel = first % channels;
      To* to = rows + line->index * row_step + u * run + first - elements.begin;
      for (int64_t column = line->columns.begin; column < line->columns.end; ++column, to += row_step) {
        const int64_t start = walk.columns.start(column) * channels + first;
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

// Rows of words for a product's factor.
struct Rows {
  const float* words;
  int64_t step;
};

// Where the tensor is not already those rows, they are gathered in `room`. An odd number of bf16 terms ends in a zero.
HWY_INLINE Rows rows_of(const Source& source, const Walk& walk, bool pairs, Range positions, Range elements,
                        float* room, int64_t room_step, int64_t grain) {
  const int64_t terms = pairs ? 2 : 1;
  if (walk.is_pixel_by_pixel() && source.scale == nullptr && source.dtype == (pairs ? DType::kBF16 : DType::kF32) &&
      walk.channels % (grain * terms) == 0) {
    const int64_t first = positions.begin * walk.channels + elements.begin;
    return {static_cast<const float*>(source.data) + first / terms, walk.channels / terms};
  }
  if (!pairs) {
    with_stored_type(source.dtype, [&]<class T>(T) HWY_ATTR {
      gather_windows<T>(source, walk, positions, elements, room, room_step);
    });
  } else if constexpr (kHasPairs) {
    auto* halves = reinterpret_cast<hwy::bfloat16_t*>(room);
    gather_windows<hwy::bfloat16_t>(source, walk, positions, elements, halves, 2 * room_step);
    for (int64_t row = 0; row < positions.size() && elements.size() % 2 == 1; ++row)
      halves[2 * row * room_step + elements.size()] = {};
  }
  return {room, room_step};
}

// The pixels under a few windows in a line, as floats by row, column and channel.
struct Strip {
  static constexpr int64_t kChannels = 64;
  static constexpr int64_t kWindows = 4;
  static constexpr int64_t kWidth = 18;

  template <class From>
  void gather(const Source source, const Walk& walk, const Line& line, Range channels) {
    const int64_t first = walk.columns.start(line.columns.begin);
    const int64_t end = walk.columns.start(line.columns.end - 1) + walk.columns.size;
    const int64_t width = walk.columns.input, step = walk.channels;
    for (int64_t u = 0; u < walk.rows.size; ++u) {
      const int64_t row = walk.rows.start(line.row) + u;
      const bool is_inside = row >= 0 && row < walk.rows.input;
      const int64_t start = walk.pixel(line.picture, row, 0) * step + channels.begin;
      for (int64_t column = first; column < end; ++column) {
        float* to = pixels[u][column - first];
        if (!is_inside || column < 0 || column >= width) {
          fill_zeros(to, kChannels);
          continue;
        }
        const From* from = static_cast<const From*>(source.data) + (start + column * step);
        if (source.scale != nullptr) {
          copy_normalised(source, from, channels, to);
        } else if (channels.size() == kChannels) {
          copy_elements(from, kChannels, to);
        } else {
          copy_elements(from, channels.size(), to);
        }
      }
    }
  }

  alignas(64) float pixels[kTileSide][kWidth][kChannels];
};

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
