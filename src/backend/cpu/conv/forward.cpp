#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/forward.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/epilogue-inl.h"
#include "backend/cpu/conv/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// The depth is processed in chunks of at most this size, so that a chunk of a panel stays in the cache for all rows of
// a block. On Intel cores it should fit in the L1 cache, which makes memory-bound layers up to 10% faster.
constexpr int64_t kChunkWords = HWY_TARGET == HWY_AVX3 ? 128 : 256;

// One thread's task in a forward pass or an input gradient.
class ForwardTask {
 public:
  ForwardTask(const ForwardTiling& plan, const Source& source, const float* filter, const Epilogue& epilogue,
              float* scratch, int thread)
      : plan_(plan),
        source_(source),
        filter_(filter),
        epilogue_(epilogue),
        block_(scratch + thread * plan.thread_words()),
        sums_(block_ + plan.points * plan.block_words()),
        thread_(thread),
        rows_(plan.rows[thread / plan.columns.parts]),
        columns_(plan.columns[thread % plan.columns.parts]),
        blocks_{rows_.size(), plan.block_rows % kTileRows == 0 ? kTileRows : 1, divide_up(rows_.size(), block_rows())},
        stripes_{columns_.size(), kPanel, divide_up(columns_.size(), stripe_width())},
        chunks_{plan.depth_in_words(), 1, std::max<int64_t>(divide_up(plan.depth_in_words(), kChunkWords), 1)} {}

  void run() {
    for (int64_t i = 0; i < blocks_.parts; ++i) {
      const Range positions = block(i);
      const Rows left = pack(positions);
      list_places(positions);
      for (int64_t j = 0; j < stripes_.parts; ++j) {
        const Range columns = stripe(j);
        expect_what_follows(i, j);
        next_.pace(
            divide_up(positions.size(), kTileRows) * divide_up(columns.size(), kPanel) * chunks_.parts * plan_.points,
            kBurst);
        for (int64_t column = columns.begin; column < columns.end; column += kPanel) {
          const Range panel{column, std::min(column + kPanel, columns.end)};
          multiply_panel(left, positions.size(), panel);
          finish(positions.size(), panel);
        }
      }
    }
  }

 private:
  int64_t count_tensors() const {
    return std::ranges::count_if(epilogue_.tensors(), [](const void* tensor) { return tensor != nullptr; });
  }
  // An epilogue with many tensors would push its own prefetched lines out of the cache. That matters where the depth is
  // short.
  int64_t block_rows() const {
    const bool is_crowded = count_tensors() > 2 && plan_.depth <= 64;
    return is_crowded ? std::min<int64_t>(plan_.block_rows, 24) : plan_.block_rows;
  }
  Range block(int64_t index) const { return within(rows_, blocks_[index]); }
  Range stripe(int64_t index) const { return within(columns_, stripes_[index]); }

  Rows pack(Range positions) {
    const Range all{0, plan_.depth};
    const int64_t step = plan_.row_words();
    const auto place = [=, block = block_](int64_t row, int64_t word) { return block + row * step + word; };
    if (plan_.method == Method::kWinograd) {
      transform_inputs(plan_, source_, positions, all, plan_.block_words(), place);
    } else if (plan_.method == Method::kStrassen) {
      const Room room{sums_ + plan_.points * plan_.sums_words(), plan_.window_words(), 2};
      fold_windows<strassen::kFromInputs>(plan_, source_, plan_.windows, positions, all, room, plan_.block_words(),
                                          place);
    } else {
      return rows_of(source_, plan_.windows, plan_.method == Method::kPairs, positions, all, block_, step, 1);
    }
    return {block_, step};
  }

  // Lists the index of each result pixel, ordered by position and then by row and column within the position's tile.
  void list_places(Range positions) {
    const Pass& pass = plan_.pass;
    const int64_t height = plan_.down.results(), width = plan_.across.results();
    int64_t* place = places_.data();
    Lines lines(plan_.windows, plan_.windows_at(positions));
    while (const Line* line = lines.next()) {
      for (int64_t position = line->columns.begin; position < line->columns.end; ++position) {
        for (int64_t row = line->row * height; row < (line->row + 1) * height; ++row) {
          for (int64_t column = position * width; column < (position + 1) * width; ++column) {
            const bool is_inside = row < pass.windows.rows.output && column < pass.windows.columns.output;
            *place++ = is_inside ? pass.result_pixel(line->picture, row, column) * pass.outputs : -1;
          }
        }
      }
      // The last window of a picture may have no partner to be folded with.
      const bool ends_picture = line->row + 1 == plan_.windows.rows.output;
      if (ends_picture && (place - places_.data()) % plan_.fold() != 0) *place++ = -1;
    }
  }

  // Memory is fastest in long contiguous runs. So the epilogue's tensors are prefetched in stripes, which have as many
  // panels as will stay in the cache.
  int64_t stripe_width() const {
    constexpr int64_t kStripeBytes = 256 << 10;
    const int64_t column_bytes = block_rows() * plan_.pixels_per_position() * plan_.fold() *
                                 std::max<int64_t>(count_tensors(), 1) * size_of(epilogue_.dtype);
    return round_up(divide_up(kStripeBytes, column_bytes), kPanel);
  }

  // Lists what to prefetch: the results of the next stripe, and this stripe's share of the next block's inputs.
  void expect_what_follows(int64_t block_index, int64_t stripe_index) {
    const bool is_last_block = block_index + 1 == blocks_.parts;
    next_.clear();
    if (stripe_index + 1 < stripes_.parts) {
      expect_results(block(block_index), stripe(stripe_index + 1));
    } else if (!is_last_block) {
      expect_results(block(block_index + 1), stripe(0));
    }
    if (is_last_block || plan_.depth == 0) return;
    const Range positions = block(block_index + 1);
    for (const void* tensor : {source_.data, source_.x}) {
      if (tensor == nullptr) continue;
      next_.add_windows({tensor, source_.dtype, plan_.windows.channels, {0, plan_.windows.channels}}, plan_.windows,
                        plan_.windows_at(within(positions, even_part(positions.size(), stripes_.parts, stripe_index))));
    }
  }

  void expect_results(Range positions, Range panel) {
    const Pass& pass = plan_.pass;
    const int64_t height = plan_.down.results(), width = plan_.across.results();
    for (const void* tensor : epilogue_.tensors()) {
      if (tensor == nullptr) continue;
      const Prefetcher::Target target(tensor, epilogue_.dtype, pass.outputs, plan_.unfolded(panel));
      Lines lines(plan_.windows, plan_.windows_at(positions));
      while (const Line* line = lines.next()) {
        const int64_t first = line->columns.begin * width;
        const int64_t count = std::min(line->columns.end * width, pass.windows.columns.output) - first;
        for (int64_t row = line->row * height; row < std::min((line->row + 1) * height, pass.windows.rows.output);
             ++row)
          next_.add(target, pass.result_pixel(line->picture, row, first), count, pass.result_columns.step);
      }
    }
  }

  void multiply_panel(Rows left, int64_t rows, Range panel) {
    const int64_t width = round_up(panel.size(), kLanes), depth = plan_.depth_in_words();
    const int64_t block_words = plan_.block_words(), sums_words = plan_.sums_words();
    // The packed filter is read sequentially, so each chunk prefetches the next one.
    const int64_t ahead_step =
        std::min<int64_t>(divide_up(width * sizeof(float), divide_up(rows, kTileRows)), 64 * kBurst / kTurnWords);
    const float* start = filter_ + plan_.panel_start(panel.begin);
    for (int64_t point = 0; point < plan_.points; ++point) {
      const float* right = start + point * plan_.point_words(width);
      for (int64_t i = 0; i < chunks_.parts; ++i) {
        const Range chunk = chunks_.parts == 1 ? Range{0, depth} : chunks_[i];
        const float* next = right + chunk.size() * width;
        multiply<1>(plan_.method == Method::kPairs, rows, width,
                    {left.words + point * block_words + chunk.begin, left.step, right, chunk.size(),
                     sums_ + point * sums_words, i > 0, reinterpret_cast<const char*>(next), ahead_step},
                    next_);
        right = next;
      }
    }
  }

  void finish(int64_t rows, Range panel) {
    if (plan_.method == Method::kWinograd) return finish_tiles(rows, panel);
    if (plan_.method == Method::kStrassen) return finish_folded(rows, panel);
    run_epilogue(epilogue_, {sums_, std::span(places_).first(rows)}, panel, thread_);
  }

  void finish_tiles(int64_t rows, Range panel) {
    constexpr int64_t kMostPixels = 50;
    alignas(64) float results[kMostPixels][kPanel];
    const int64_t step = plan_.sums_words(), pixels = plan_.pixels_per_position(), at_once = kMostPixels / pixels;
    for (int64_t first = 0; first < rows; first += at_once) {
      const int64_t count = std::min(at_once, rows - first);
      with_matrices(plan_, [&]<class Down, class Across>(Down, Across) HWY_ATTR {
        for (int64_t i = 0; i < count; ++i) {
          for (int64_t c = 0; c < panel.size(); c += kLanes) {
            transform<Down::kToResults, Across::kToResults>(sums_ + (first + i) * kPanel + c,
                                                            Across::kFromResults.size() * step, step,
                                                            &results[i * pixels][c], kPanel);
          }
        }
      });
      run_epilogue(epilogue_, {results[0], std::span(places_).subspan(first * pixels, count * pixels)}, panel, thread_);
    }
  }

  HWY_NOINLINE void finish_folded(int64_t rows, Range panel) {
    constexpr int64_t kAtOnce = 576 / kPanel;
    alignas(64) float results[2][2 * kAtOnce][kPanel];  // The first index is the half of the channels.
    const int64_t step = plan_.sums_words();
    for (int64_t first = 0; first < rows; first += kAtOnce) {
      const int64_t count = std::min(kAtOnce, rows - first);
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t c = 0; c < panel.size(); c += kLanes) {
          const float* from = sums_ + (first + i) * kPanel + c;
          combine<strassen::kToResults>(
              [=](int point) CNNBENCH_INLINE { return load(from + point * step, AllLanes{}); },
              [&](int block, Vec sum)
                  CNNBENCH_INLINE { store(sum, &results[block % 2][2 * i + block / 2][c], AllLanes{}); });
        }
      }
      for (int half = 0; half < 2; ++half) {
        run_epilogue(epilogue_, {results[half][0], std::span(places_).subspan(2 * first, 2 * count)},
                     half_of(plan_.unfolded(panel), half), thread_);
      }
    }
  }

  const ForwardTiling& plan_;
  const Source& source_;
  const float* filter_;
  const Epilogue& epilogue_;
  float* block_;
  float* sums_;
  int thread_;
  Range rows_;
  Range columns_;
  Partition blocks_;
  Partition stripes_;
  Partition chunks_;
  std::array<int64_t, ForwardTiling::kMostBlockPixels> places_;
  Prefetcher next_;
};

void run_forward_task(const ForwardTiling& plan, const Source& source, const float* filter, const Epilogue& epilogue,
                      float* scratch, int thread) {
  ForwardTask(plan, source, filter, epilogue, scratch, thread).run();
  hwy::FlushStream();
}

int64_t tile_columns() { return kPanel; }
int64_t vector_lanes() { return kLanes; }
bool has_pairs() { return kHasPairs; }

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(run_forward_task);
HWY_EXPORT(tile_columns);
HWY_EXPORT(vector_lanes);
HWY_EXPORT(has_pairs);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(tile_columns)(); }
int64_t vector_width() { return HWY_DYNAMIC_DISPATCH(vector_lanes)(); }
bool can_multiply_pairs() { return HWY_DYNAMIC_DISPATCH(has_pairs)(); }

void convolve(const ForwardTiling& plan, const Source& source, const float* packed_filter, const Epilogue& epilogue,
              float* scratch) {
  const auto run = HWY_DYNAMIC_POINTER(run_forward_task);
  parallel_for(thread_count(), [&](Part part) {
    if (epilogue.clears_totals) epilogue.totals.clear(part.index);
    if (part.index < plan.threads()) run(plan, source, packed_filter, epilogue, scratch, part.index);
  });
}

}  // namespace cnnbench::cpu
#endif
