#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/grouped.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/epilogue-inl.h"
#include "backend/cpu/conv/sliding_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Packs one panel of the pixels at `places`. A place outside the picture gives zeros. A curved activation
// also leaves its slopes, as they share most of their work with its values.
template <class T>
HWY_NOINLINE void gather_pixels(const Source& source, std::span<const int64_t> places, Range panel, float* to,
                                float* slopes) {
  for_each_vector(panel.begin, panel.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
    const auto gather = [&](auto transform) CNNBENCH_INLINE {
      const T* from = static_cast<const T*>(source.data) + c;
      for (int64_t own = c - panel.begin; const int64_t place : places) {
        store(place < 0 ? splat(0) : transform(load(from + place, lanes), own), to + own, AllLanes{});
        own += kPanel;
      }
    };
    if (source.scale == nullptr) return gather([](Vec x, int64_t) CNNBENCH_INLINE { return x; });
    const Vec mean = load(source.mean + c, lanes), scale = load(source.scale + c, lanes),
              beta = load(source.beta + c, lanes);
    with_activation(source.activation, [&]<class Function>(Function function) CNNBENCH_INLINE {
      gather([=](Vec x, int64_t own) CNNBENCH_INLINE {
        const Vec z = hn::MulAdd(x - mean, scale, beta), y = activate(function, z);
        if (!std::is_same_v<Function, Clamp>)
          store(activation_gradient(function, splat(1), z), slopes + own, AllLanes{});
        return y;
      });
    });
  });
}

HWY_NOINLINE void activate_in_place(Activation activation, const float* bias, Range panel, std::span<float> sums) {
  Vec shifts[kTileVectors];
  set_to_zero(shifts);
  for_each_vector(panel.begin, panel.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
    shifts[(c - panel.begin) / kLanes] = load(bias + c, lanes);
  });
  with_activation(activation, [&](auto function) CNNBENCH_INLINE {
    for (float *pixel = sums.data(), *end = pixel + sums.size(); pixel < end; pixel += kPanel) {
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v)
        store(activate(function, load(pixel + v * kLanes, AllLanes{}) + shifts[v]), pixel + v * kLanes, AllLanes{});
    }
  });
}

// One thread's share of a convolution. It walks over bands and keeps the ring filled.
class BandWalk {
 public:
  BandWalk(const GroupedTiling& plan, const Source& source, const Epilogue& epilogue, float* scratch, int thread)
      : plan_(plan),
        source_(source),
        epilogue_(epilogue),
        thread_(thread),
        ring_(scratch + thread * plan.thread_words()),
        band_(ring_ + plan.ring_words()),
        slopes_(band_ + plan.band_words()),
        places_(reinterpret_cast<int64_t*>(slopes_ + plan.band_words())),
        taps_(places_ + plan.band_pixels()),
        pixels_(taps_ + plan.band_rows * plan.most_taps()) {}

  // Either argument may be null, and then its work is left out.
  void run(const float* filter, float* gradient) {
    const Range lines = plan_.lines[thread_ / plan_.channels.parts],
                own = plan_.channels[thread_ % plan_.channels.parts];
    std::fill_n(ring_, plan_.ring_words() + 2 * plan_.band_words(), 0.0F);  // Nothing writes to the padding later.
    if (const int64_t words = plan_.gradient_panel_words(); gradient != nullptr)
      std::fill(gradient + own.begin / kPanel * words, gradient + divide_up(own.end, kPanel) * words, 0.0F);
    const Partition blocks{own.size(), kPanel, divide_up(own.size(), plan_.block)};
    const int64_t height = plan_.windows().rows.output;
    for (int64_t i = 0; i < blocks.parts; ++i) {
      block_ = within(own, blocks[i]);
      sources_ = plan_.sources_of(block_);
      for (int64_t line = lines.begin; line < lines.end; line += rows_.size()) {
        picture_ = line / height;
        const int64_t row = line % height;
        rows_ = {row, row + std::min({plan_.band_rows, height - row, lines.end - line})};
        if (row == 0 || line == lines.begin) packed_rows_ = 0;
        fill_ring();
        expect_next_band();
        run_band(filter, gradient);
      }
    }
  }

 private:
  void fill_ring() {
    const WindowGeometry& windows = plan_.windows();
    const Range rows = plan_.rows_of(rows_);
    const int64_t ahead = plan_.band_rows * windows.rows.stride * windows.columns.input * windows.channels;
    for (int64_t row = std::max(rows.begin, packed_rows_); row < std::min(rows.end, windows.rows.input); ++row) {
      const int64_t first = windows.pixel(picture_, row, 0);
      const Range pixels{first, first + windows.columns.input};
      if (source_.expansion != nullptr) {
        expand_pixels(pixels, ring_ + offset_of(row, 0));
      } else {
        pack_pixels(source_, windows.channels, pixels, sources_,
                    {ring_ + offset_of(row, 0), plan_.slab, kPanel, plan_.is_depthwise ? plan_.slab_words() : kPanel},
                    ahead);
      }
      packed_rows_ = row + 1;
    }
  }

  // A row of the ring has the layout of the register tile's sums, so the product is written in place.
  void expand_pixels(Range pixels, float* to) {
    const auto& [tiling, filter, bias] = *source_.expansion;
    const float* x = static_cast<const float*>(source_.data) + pixels.begin * tiling.depth;
    const auto* next_row = reinterpret_cast<const char*>(x + pixels.size() * tiling.depth);
    next_.clear();
    for (int64_t first = block_.begin; first < block_.end; first += kPanel, to += plan_.slab_words()) {
      const Range panel{first, std::min(first + kPanel, block_.end)};
      multiply<1>(false, pixels.size(), panel.size(),
                  {x, tiling.depth, filter + tiling.panel_start(first), tiling.depth, to, false, next_row,
                   first == block_.begin ? kTileRows * int64_t{sizeof(float)} : 0},
                  next_);
      activate_in_place(source_.activation, bias, panel, {to, static_cast<size_t>(pixels.size() * kPanel)});
    }
  }

  int64_t offset_of(int64_t row, int64_t column) const {
    return row % plan_.ring_rows * plan_.slot_words() + (plan_.left + column) * plan_.slab;
  }
  // Returns where the ring holds the first source channel for the results from `channel` on.
  const float* source_for(int64_t channel) const {
    if (plan_.is_depthwise) return ring_ + (channel - block_.begin) / kPanel * plan_.slab_words();
    return ring_ + plan_.first_source(channel) - sources_.begin;
  }

  // Lists the epilogue's tensors for the next band, which starts where this one ends.
  void expect_next_band() {
    const Pass& pass = plan_.passes[0];
    const int64_t height = pass.result_rows.total, width = pass.result_columns.total, step = pass.result_rows.step;
    const int64_t first = picture_ * height + std::min(rows_.end * step, height);
    const int64_t count = std::min(plan_.band_rows * step, pass.windows.batch * height - first);
    next_.clear();
    for (const void* tensor : epilogue_.tensors()) {
      if (tensor != nullptr) next_.add({tensor, epilogue_.dtype, pass.outputs, block_}, first * width, count * width);
    }
    const int64_t tiles =
        epilogue_.result == nullptr ? 1 : rows_.size() * divide_up(pass.windows.columns.output, kSlidingColumns);
    next_.pace(std::ssize(plan_.passes) * divide_up(block_.size(), kPanel) * tiles, 1);
  }

  HWY_INLINE void prefetch_some() {
    for (const char* line : next_.take(INT32_MAX)) __builtin_prefetch(line, 0, 2);
  }

  void run_band(const float* filter, float* gradient) {
    for (int64_t number = 0, start = 0; const Pass& pass : plan_.passes) {
      const Range rows{rows_.begin, std::min(rows_.end, pass.windows.rows.output)};
      const std::span<const int64_t> places = list_places(pass, rows);
      if (filter != nullptr) list_taps(pass, rows);
      if (gradient != nullptr) list_pixels(pass, rows);
      for (int64_t first = block_.begin; first < block_.end && !places.empty(); first += kPanel) {
        const Range panel{first, std::min(first + kPanel, block_.end)};
        if (gradient != nullptr) {
          with_stored_type(epilogue_.dtype,
                           [&]<class T>(T) HWY_ATTR { gather_pixels<T>(epilogue_.x, places, panel, band_, slopes_); });
          add_to_gradient(
              pass, rows, panel,
              gradient + first / kPanel * plan_.gradient_panel_words() + number * plan_.gradient_pass_words());
        }
        if (filter == nullptr) {
          prefetch_some();
          continue;
        }
        slide(pass, rows, panel, filter + start + first / kPanel * plan_.panel_words(pass));
        run_epilogue(epilogue_,
                     {band_, places, gradient != nullptr && !is_clamp(epilogue_.activation) ? slopes_ : nullptr}, panel,
                     thread_);
      }
      start += divide_up(plan_.outputs(), kPanel) * plan_.panel_words(pass);
      ++number;
    }
  }

  // A row of positions is rounded up to whole tiles.
  static int64_t width_of(const Pass& pass) { return round_up(pass.windows.columns.output, kSlidingColumns); }

  std::span<const int64_t> list_places(const Pass& pass, Range rows) {
    const int64_t width = width_of(pass), used = pass.windows.columns.output,
                  step = pass.result_columns.step * pass.outputs;
    int64_t* place = places_;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t first = pass.result_pixel(picture_, row, 0) * pass.outputs;
      for (int64_t column = 0; column < width; ++column) *place++ = column < used ? first + column * step : -1;
    }
    return {places_, place};
  }

  // For each row of positions, lists the ring's offsets for the taps that are not over rows of padding.
  void list_taps(const Pass& pass, Range rows) {
    const Slide across = pass.windows.columns;
    const int64_t depth = plan_.depth, slab = plan_.slab;
    for (int64_t i = 0; i < rows.size(); ++i) {
      const Range inside = pass.windows.rows.inputs_of(rows.begin + i);
      int64_t* offset = taps_ + i * plan_.most_taps();
      for (int64_t row = inside.begin; row < inside.end; ++row) {
        for (int64_t tap = 0, start = offset_of(row, -across.before); tap < across.size; ++tap) {
          for (int64_t c = 0; c < depth; ++c) *offset++ = start + tap * slab + c;
        }
      }
    }
  }

  // Returns the rows of positions for which a row of taps is not over padding. The stride is 1 in a backward pass.
  static Range rows_under(const Slide& down, Range rows, int64_t tap_row) {
    const int64_t begin = std::max(rows.begin, down.before - tap_row);
    return {begin, std::max(std::min(rows.end, down.input + down.before - tap_row), begin)};
  }

  // For each row of taps, lists the ring's offsets for the positions.
  void list_pixels(const Pass& pass, Range rows) {
    const int64_t width = width_of(pass), slab = plan_.slab;
    for (int64_t tap_row = 0; tap_row < pass.windows.rows.size; ++tap_row) {
      const Range inside = rows_under(pass.windows.rows, rows, tap_row);
      int64_t* offset = pixels_ + tap_row * plan_.band_pixels();
      for (int64_t row = inside.begin; row < inside.end; ++row) {
        const int64_t start = offset_of(pass.windows.rows.start(row) + tap_row, -pass.windows.columns.before);
        for (int64_t column = 0; column < width; ++column) *offset++ = start + column * slab;
      }
    }
  }

  // Computes the sums of one panel of the band.
  void slide(const Pass& pass, Range rows, Range panel, const float* weights) {
    const Slide &down = pass.windows.rows, &across = pass.windows.columns;
    const int64_t width = width_of(pass), row_terms = across.size * plan_.depth, step = across.stride * plan_.slab;
    const float* sources[kTileVectors];
    for (int64_t c = 0; c < (plan_.is_depthwise ? 1 : panel.size()); c += kLanes)
      sources[c / kLanes] = source_for(panel.begin + c);
    const auto tile =
        across.stride == 1 ? depthwise_tile<kSlidingColumns, 1, false> : depthwise_tile<kSlidingColumns, 2, false>;
    float* sums = band_;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range inside = down.inputs_of(row);
      const std::span<const int64_t> offsets(taps_ + (row - rows.begin) * plan_.most_taps(),
                                             std::max<int64_t>(inside.size(), 0) * row_terms);
      const float* factors = weights + std::min(inside.begin - down.start(row), down.size) * row_terms * kPanel;
      for (int64_t column = 0; column < width; column += kSlidingColumns, sums += kSlidingColumns * kPanel) {
        prefetch_some();
        if (plan_.is_depthwise) {
          tile({sources[0] + column * step, offsets, factors}, sums);
          continue;
        }
        for (int64_t c = 0; c < panel.size(); c += kLanes)
          grouped_tile<kSlidingColumns, false>({sources[c / kLanes] + column * step, offsets, factors + c}, step,
                                               sums + c);
      }
    }
  }

  // Adds the products of the ring's dy and the band's x to one panel of the filter's gradient.
  void add_to_gradient(const Pass& pass, Range rows, Range panel, float* gradient) {
    const int64_t width = width_of(pass), taps = pass.windows.columns.size, tap_words = plan_.gradient_depth() * kPanel;
    for (int64_t tap_row = 0; tap_row < pass.windows.rows.size; ++tap_row) {
      const Range inside = rows_under(pass.windows.rows, rows, tap_row);
      if (inside.size() == 0) continue;
      const std::span<const int64_t> offsets(pixels_ + tap_row * plan_.band_pixels(), inside.size() * width);
      const float* x = band_ + (inside.begin - rows.begin) * width * kPanel;
      float* sums = gradient + tap_row * plan_.gradient_columns() * tap_words;
      for (int64_t tap = 0; tap < taps && plan_.is_depthwise; tap += kSlidingColumns) {
        const auto tile = taps - tap <= 3   ? depthwise_tile<3, 1, true>
                          : taps - tap <= 5 ? depthwise_tile<5, 1, true>
                                            : depthwise_tile<kSlidingColumns, 1, true>;
        tile({source_for(panel.begin) + tap * kPanel, offsets, x}, sums + tap * kPanel);
      }
      for (int64_t c = 0; c < panel.size() && !plan_.is_depthwise; c += kLanes) {
        const float* dy = source_for(panel.begin + c);
        for (int64_t tap = 0; tap < taps; ++tap) {
          for (int64_t term = 0; term < plan_.depth; term += kGroupedTerms)
            grouped_tile<kGroupedTerms, true>({dy + tap * plan_.slab + term, offsets, x + c}, 1,
                                              sums + tap * tap_words + term * kPanel + c);
        }
      }
    }
  }

  const GroupedTiling& plan_;
  const Source& source_;
  const Epilogue& epilogue_;
  int thread_;
  float* ring_;
  float* band_;  // One panel of the band's positions: first their x, and then their sums.
  float* slopes_;
  int64_t* places_;
  int64_t* taps_;
  int64_t* pixels_;
  Prefetcher next_;

  // These describe the present band.
  Range block_{};
  Range sources_{};
  int64_t picture_ = 0;
  Range rows_{};
  int64_t packed_rows_ = 0;  // The rows of the picture before this one need no packing.
};

void walk_bands(const GroupedTiling& plan, const Source& source, const float* filter, const Epilogue& epilogue,
                float* gradient, float* scratch, int thread) {
  BandWalk(plan, source, epilogue, scratch, thread).run(filter, gradient);
  hwy::FlushStream();
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(walk_bands);

void convolve(const GroupedTiling& plan, const Source& source, const float* packed_filter, const Epilogue& epilogue,
              float* scratch, float* dfilter) {
  const auto run = HWY_DYNAMIC_POINTER(walk_bands);
  float* partials = scratch + plan.scratch_words(false);
  parallel_for(thread_count(), [&](Part part) {
    if (epilogue.clears_totals) epilogue.totals.clear(part.index);
    if (part.index >= plan.threads()) return;
    float* own = dfilter == nullptr ? nullptr : partials + part.index / plan.channels.parts * plan.gradient_words();
    run(plan, source, packed_filter, epilogue, own, scratch, part.index);
  });
  if (dfilter != nullptr) unpack_gradient(plan, partials, dfilter);
}

}  // namespace cnnbench::cpu
#endif
