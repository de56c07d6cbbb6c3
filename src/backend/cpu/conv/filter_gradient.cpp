#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/filter_gradient.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// A packed GEMM operand for one chunk of positions. Its layout is [group of elements][word of depth][element].
template <int64_t kGroup, int64_t kGrain>
struct Packed {
  // Only the last group may be narrower.
  int64_t width_at(int64_t element) const {
    return std::min(kGroup, round_up(elements, kGrain) - element / kGroup * kGroup);
  }
  float* at(int64_t word, int64_t element) const {
    return words + element / kGroup * kGroup * depth + word * width_at(element) + element % kGroup;
  }

  // Fills the operand from `count` rows, one for each position. With `pairs`, each word holds two positions.
  void fill(int64_t first_word, Rows rows, int64_t count, bool pairs) const {
    for (int64_t group = 0; group < elements; group += kGroup) {
      const int64_t width = width_at(group), used = std::min(width, elements - group);
      float* to = at(first_word, group);
      if (!pairs) {
        for (int64_t row = 0; row < count; ++row, to += width) {
          const float* from = rows.words + row * rows.step + group;
          used == kGroup ? copy_elements(from, kGroup, to) : copy_elements(from, used, to);
        }
      } else if constexpr (kHasPairs) {
        const hn::Rebind<uint16_t, Floats> halves;
        const hn::RebindToUnsigned<Floats> whole;
        for (int64_t row = 0; row < count; row += 2, to += width) {
          const auto* even = reinterpret_cast<const uint16_t*>(rows.words + row * rows.step) + group;
          for (int64_t i = 0; i < used; i += kLanes) {
            auto word = hn::PromoteTo(whole, hn::LoadU(halves, even + i));
            if (row + 1 < count)
              word = hn::Or(word, hn::ShiftLeft<16>(hn::PromoteTo(whole, hn::LoadU(halves, even + 2 * rows.step + i))));
            store(hn::BitCast(kFloats, word), to + i, AllLanes{});
          }
        }
      }
    }
  }

  // Fills it straight from a tensor whose pixels are the positions.
  void fill(const Source& source, int64_t all_channels, Range positions, Range channels) const {
    const int64_t whole = elements / kGroup * kGroup, middle = channels.begin + whole;
    if (whole > 0)
      pack_pixels(source, all_channels, positions, {channels.begin, middle}, {words, kGroup, kGroup, kGroup * depth});
    if (whole < elements)
      pack_pixels(source, all_channels, positions, {middle, channels.end}, {at(0, whole), width_at(whole)});
  }

  float* words;
  int64_t depth;
  int64_t elements;
};

// Returns the windows of dy that correspond to the windows of x.
WindowGeometry result_windows(const FilterGradientTiling& plan) {
  const auto slide = [](const Slide& of_results, const Slide& of_positions, const TiledAxis& axis) {
    return Slide{of_results.output, of_positions.output, axis.results(), axis.results(), 0};
  };
  return {plan.windows.batch, slide(plan.pass.windows.rows, plan.windows.rows, plan.down),
          slide(plan.pass.windows.columns, plan.windows.columns, plan.across), plan.pass.outputs};
}

// One task of a filter gradient: one block of the gradient, summed over one span of the positions.
class FilterGradientTask {
 public:
  FilterGradientTask(const FilterGradientTiling& plan, const Source& x, const Source& dy, float* scratch, int64_t item)
      : plan_(plan),
        x_(x),
        dy_(dy),
        dy_windows_(result_windows(plan)),
        positions_(plan.spans[item / plan.columns.parts / plan.rows.parts]),
        rows_(plan.rows[item / plan.columns.parts % plan.rows.parts]),
        columns_(plan.columns[item % plan.columns.parts]),
        left_{scratch, plan.chunk_words, rows_.size()},
        right_{left_.words + plan.points * plan.left_words(), plan.chunk_words, columns_.size()},
        sums_(right_.words + plan.points * plan.right_words()),
        room_(sums_ + plan.points * plan.sums_words()) {}

  void run(float* gradient) {
    const int64_t terms = plan_.terms_per_word();
    const Partition chunks{positions_.size(), terms, divide_up(positions_.size(), plan_.chunk_words * terms)};
    const auto chunk = [&](int64_t i) { return within(positions_, chunks[i]); };
    for (int64_t i = 0; i < chunks.parts; ++i) {
      pack(chunk(i));
      next_.clear();
      if (i + 1 < chunks.parts) expect(chunk(i + 1));
      multiply_chunk(divide_up(chunk(i).size(), terms), i > 0);
    }
    finish(gradient);
  }

 private:
  void pack(Range positions) {
    const auto left = [packed = left_](int64_t word, int64_t element) { return packed.at(word, element); };
    const auto right = [packed = right_](int64_t word, int64_t element) { return packed.at(word, element); };
    if (plan_.method == Method::kWinograd) {
      transform_inputs(plan_, x_, positions, rows_, plan_.left_words(), left);
      with_matrices(plan_, [&]<class Down, class Across>(Down, Across) HWY_ATTR {
        transform_tiles<Down::kFromResults, Across::kFromResults>({dy_, dy_windows_}, positions, columns_,
                                                                  plan_.right_words(), right);
      });
    } else if (plan_.method == Method::kStrassen) {
      const Room room{room_, plan_.packed_row_words(), FilterGradientTiling::kPackedRows};
      fold_windows<strassen::kFromInputs>(plan_, x_, plan_.windows, positions, rows_, room, plan_.left_words(), left);
      fold_windows<strassen::kFromResults>(plan_, dy_, dy_windows_, positions, columns_, room, plan_.right_words(),
                                           right);
    } else {
      pack_directly(positions);
    }
  }

  void pack_directly(Range positions) {
    const bool pairs = plan_.method == Method::kPairs;
    const int64_t step = plan_.packed_row_words();
    const auto fill = [&](const auto& packed, const Source& source, const WindowGeometry& windows,
                          Range elements) HWY_ATTR {
      if (!pairs && source.scale != nullptr && windows.is_pixel_by_pixel())
        return packed.fill(source, windows.channels, positions, elements);
      for (int64_t first = positions.begin; first < positions.end; first += FilterGradientTiling::kPackedRows) {
        const Range some{first, std::min(first + FilterGradientTiling::kPackedRows, positions.end)};
        packed.fill((first - positions.begin) / plan_.terms_per_word(),
                    rows_of(source, windows, pairs, some, elements, room_, step, kLanes), some.size(), pairs);
      }
    };
    fill(left_, x_, plan_.windows, rows_);
    fill(right_, dy_, dy_windows_, columns_);
  }

  void expect(Range positions) {
    const Range terms = plan_.unfolded(rows_), windows = plan_.windows_at(positions);
    const int64_t channels = plan_.windows.channels, first = terms.begin % channels;
    const Range read = first + terms.size() <= channels ? Range{first, first + terms.size()} : Range{0, channels};
    next_.add_windows({x_.data, x_.dtype, channels, read}, plan_.windows, windows);
    for (const void* tensor : {dy_.data, dy_.x}) {
      if (tensor != nullptr)
        next_.add_windows({tensor, dy_.dtype, dy_windows_.channels, plan_.unfolded(columns_)}, dy_windows_, windows);
    }
  }

  // The layout of the sums is [point][panel][row][column], which is the order in which they are computed.
  float* sums_at(int64_t row, int64_t column) const {
    return sums_ + (column / kPanel * rows_.size() + row) * kPanel + column % kPanel;
  }

  void multiply_chunk(int64_t depth, bool adds) {
    next_.pace(plan_.points * divide_up(columns_.size(), kPanel) * divide_up(rows_.size(), kLineWords) *
                   divide_up(kLineWords, kTileRows),
               kBurst);
    const int64_t left_words = plan_.left_words(), right_words = plan_.right_words(), sums_words = plan_.sums_words();
    const int64_t ahead_step = divide_up(kTileRows * kPanel * sizeof(float), depth);
    for (int64_t point = 0; point < plan_.points; ++point) {
      for (int64_t column = 0; column < columns_.size(); column += kPanel) {
        for (int64_t row = 0; row < rows_.size(); row += kLineWords) {
          float* sums = sums_at(row, column) + point * sums_words;
          multiply<kLineWords>(
              plan_.method == Method::kPairs, std::min(kLineWords, rows_.size() - row), right_.width_at(column),
              {left_.at(0, row) + point * left_words, 1, right_.at(0, column) + point * right_words, depth, sums, adds,
               reinterpret_cast<const char*>(sums + kLineWords * kPanel), ahead_step},
              next_);
        }
      }
    }
  }

  void finish(float* gradient) const {
    const int64_t outputs = plan_.pass.outputs, step = plan_.sums_words();
    gradient += plan_.unfolded(columns_).begin;
    if (plan_.method == Method::kWinograd) {
      return with_matrices(
          plan_, [&]<class Down, class Across>(Down, Across) HWY_ATTR { finish_pieces<Down, Across>(gradient); });
    }
    for (int64_t row = 0; row < rows_.size(); ++row) {
      float* to = gradient + (plan_.unfolded(rows_).begin + row) * outputs;
      if (plan_.method == Method::kStrassen) {
        const int64_t down = rows_.size() * outputs, across = columns_.size();
        for (int64_t c = 0; c < across; c += kLanes) {
          combine<strassen::kToFilter>(
              [=, from = sums_at(row, c)](int point) CNNBENCH_INLINE { return load(from + point * step, AllLanes{}); },
              [=](int block, Vec sum)
                  CNNBENCH_INLINE { store(sum, to + block / 2 * down + block % 2 * across + c, AllLanes{}); });
        }
      } else {
        for_each_vector(0, columns_.size(), [&](int64_t c, auto lanes) CNNBENCH_INLINE {
          store(load(sums_at(row, c), AllLanes{}), to + c, lanes);
        });
      }
    }
  }

  // A row of Winograd's sums gives the taps of one piece of the filter, for one input channel.
  template <class Down, class Across>
  HWY_NOINLINE void finish_pieces(float* gradient) const {
    constexpr int kRows = Down::kToFilter.size(), kColumns = Across::kToFilter.size();
    constexpr int kPointsAcross = Across::kFromFilter.size();
    const int64_t channels = plan_.windows.channels, outputs = plan_.pass.outputs, step = plan_.sums_words();
    std::array<int64_t, kRows * kColumns> cells{};
    for (int64_t row = 0; row < rows_.size(); ++row) {
      const int64_t term = rows_.begin + row, channel = term % channels;
      if (row == 0 || channel == 0) {
        for (int tap = 0; tap < kRows * kColumns; ++tap) cells[tap] = plan_.cell_of(term / channels, tap);
      }
      for_each_vector(0, columns_.size(), [&](int64_t c, auto lanes) CNNBENCH_INLINE {
        transform<Down::kToFilter, Across::kToFilter>(
            [=, from = sums_at(row, c)](int i, int j)
                CNNBENCH_INLINE { return load(from + (i * kPointsAcross + j) * step, AllLanes{}); },
            [&](int i, int j, Vec sum) CNNBENCH_INLINE {
              const int64_t cell = cells[i * kColumns + j];
              if (cell >= 0) store(sum, gradient + (cell * channels + channel) * outputs + c, lanes);
            });
      });
    }
  }

  const FilterGradientTiling& plan_;
  const Source& x_;
  const Source& dy_;
  WindowGeometry dy_windows_;
  Range positions_;
  Range rows_;
  Range columns_;
  Packed<kLineWords, kLineWords> left_;
  Packed<kPanel, kLanes> right_;
  float* sums_;
  float* room_;
  Prefetcher next_;
};

void run_filter_gradient_tasks(const FilterGradientTiling& plan, const Source& x, const Source& dy, float* dfilter,
                               float* scratch) {
  const int64_t size = plan.gradient_words(), blocks = plan.rows.parts * plan.columns.parts;
  float* others = scratch + plan.threads * plan.thread_words();
  parallel_for(thread_count(), [&](Part part) HWY_ATTR {
    if (part.index >= plan.threads) return;
    const Range items = even_part(plan.items(), plan.threads, part.index);
    for (int64_t item = items.begin; item < items.end; ++item) {
      FilterGradientTask(plan, x, dy, scratch + part.index * plan.thread_words(), item)
          .run(item < blocks ? dfilter : others + (item / blocks - 1) * size);
    }
  });
  if (plan.spans.parts == 1) return;
  parallel_for_each_vector(size, [=, parts = plan.spans.parts](int64_t i, auto lanes) CNNBENCH_INLINE {
    Vec sum = load(dfilter + i, lanes);
    for (int64_t part = 1; part < parts; ++part) sum += load(others + (part - 1) * size + i, lanes);
    store(sum, dfilter + i, lanes);
  });
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(run_filter_gradient_tasks);

void compute_filter_gradient(const FilterGradientTiling& plan, const Source& x, const Source& dy, float* dfilter,
                             float* scratch) {
  HWY_DYNAMIC_DISPATCH(run_filter_gradient_tasks)(plan, x, dy, dfilter, scratch);
}

}  // namespace cnnbench::cpu
#endif
