#include "backend/cpu/conv/prefetcher.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/convolve.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/ending-inl.h"
#include "backend/cpu/conv/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// One thread's share of a forward pass or of an input's gradient.
class Convolver {
 public:
  Convolver(const Convolving& plan, const Source& source, const float* filter, const Ending& ending, float* scratch,
            int thread)
      : plan_(plan),
        source_(source),
        filter_(filter),
        ending_(ending),
        block_(scratch + thread * plan.thread_words()),
        sums_(block_ + plan.points * plan.block_words()),
        thread_(thread),
        rows_(plan.rows[thread / plan.columns.parts]),
        columns_(plan.columns[thread % plan.columns.parts]),
        chunks_{plan.depth_in_words(), 1, std::max<int64_t>(divide_up(plan.depth_in_words(), knob("KC", 256)), 1)} {}

  void run() {
    const Cut blocks{rows_.size(), plan_.block_rows % kTileRows == 0 ? kTileRows : 1,
                     divide_up(rows_.size(), plan_.block_rows)};
    const auto block = [&](int64_t i) { return Range{rows_.begin + blocks[i].begin, rows_.begin + blocks[i].end}; };
    const Prefetcher::Target input(source_.data, source_.dtype, plan_.walk.channels, {0, plan_.walk.channels});
    const bool pi = knob("PI", 1), po = knob("PO", 1);
    for (int64_t i = 0; i < blocks.parts; ++i) {
      const Range positions = block(i);
      const int64_t tiles = divide_up(positions.size(), kTileRows) * chunks_.parts * plan_.points;
      const Rows left = pack(positions);
      list_places(positions);
      inputs_.clear();
      if (pi && i + 1 < blocks.parts && plan_.depth > 0) inputs_.add_windows(input, plan_.walk, block(i + 1));
      inputs_.pace(tiles * divide_up(columns_.size(), kPanel));
      for (int64_t first = columns_.begin; first < columns_.end; first += kPanel) {
        const Range panel{first, std::min(first + kPanel, columns_.end)};
        if (po) expect_results(positions, panel);
        results_.pace(tiles);
        multiply_panel(left, positions.size(), panel);
        finish(positions.size(), panel);
      }
    }
  }

 private:
  bool is_winograd() const { return plan_.method == Method::kWinograd; }

  Rows pack(Range positions) {
    const Range all{0, plan_.depth};
    const int64_t step = plan_.row_words();
    if (!is_winograd())
      return rows_of(source_, plan_.walk, plan_.method == Method::kPairs, positions, all, block_, step, 1);
    transform_windows<winograd::kFromInputs>(source_, plan_.walk, positions, all, plan_.block_words(),
                                             [=, this](int64_t row, int64_t c) { return block_ + row * step + c; });
    return {block_, step};
  }

  // By position, and then by row and column of its tile.
  void list_places(Range positions) {
    const Pass& pass = plan_.pass;
    const int64_t side = plan_.side();
    int64_t* place = places_.data();
    Lines lines(plan_.walk, positions);
    while (const Line* line = lines.next()) {
      for (int64_t position = line->columns.begin; position < line->columns.end; ++position) {
        for (int64_t row = line->row * side; row < (line->row + 1) * side; ++row) {
          for (int64_t column = position * side; column < (position + 1) * side; ++column) {
            const bool is_inside = row < pass.walk.rows.output && column < pass.walk.columns.output;
            *place++ = is_inside ? pass.result_pixel(line->picture, row, column) * pass.outputs : -1;
          }
        }
      }
    }
  }

  // All that the ending will touch.
  void expect_results(Range positions, Range panel) {
    const Pass& pass = plan_.pass;
    const int64_t side = plan_.side();
    results_.clear();
    for (const void* tensor : {static_cast<const void*>(ending_.result), ending_.x.data, ending_.y, ending_.addend}) {
      if (tensor == nullptr) continue;
      const Prefetcher::Target target(tensor, ending_.dtype, pass.outputs, panel);
      Lines lines(plan_.walk, positions);
      while (const Line* line = lines.next()) {
        const int64_t first = line->columns.begin * side;
        const int64_t count = std::min(line->columns.end * side, pass.walk.columns.output) - first;
        for (int64_t row = line->row * side; row < std::min((line->row + 1) * side, pass.walk.rows.output); ++row)
          results_.add(target, pass.result_pixel(line->picture, row, first), count, pass.result_columns.step);
      }
    }
  }

  void multiply_panel(Rows left, int64_t rows, Range panel) {
    const int64_t width = round_up(panel.size(), kLanes), depth = plan_.depth_in_words();
    const int64_t block_words = plan_.block_words(), sums_words = plan_.sums_words();
    // The filter is read in the order that it lies in, so each chunk fetches the one after it.
    const int64_t ahead_step = std::min<int64_t>(divide_up(width * sizeof(float), divide_up(rows, kTileRows)), 64);
    const float* start = filter_ + plan_.panel_start(panel.begin);
    for (int64_t point = 0; point < plan_.points; ++point) {
      const float* right = start + point * plan_.point_words(width);
      for (int64_t i = 0; i < chunks_.parts; ++i) {
        const Range chunk = chunks_.parts == 1 ? Range{0, depth} : chunks_[i];
        const float* next = right + chunk.size() * width;
        multiply(plan_.method == Method::kPairs, rows, width,
                 {left.words + point * block_words + chunk.begin, left.step, 1, right, chunk.size(),
                  sums_ + point * sums_words, i > 0, reinterpret_cast<const char*>(next), ahead_step},
                 [this] { inputs_.step(), results_.step(); });
        right = next;
      }
    }
  }

  void finish(int64_t rows, Range panel) {
    if (!is_winograd()) return end_panel(ending_, {sums_, std::span(places_).first(rows)}, panel, thread_);
    with_matrices(plan_.side(), [&]<class M>(M) HWY_ATTR {
      constexpr int64_t kPixels = M::kResults * M::kResults, kAtOnce = 48 / kPixels;
      alignas(64) float results[kAtOnce * kPixels][kPanel];
      const int64_t step = plan_.sums_words();
      for (int64_t first = 0; first < rows; first += kAtOnce) {
        const int64_t count = std::min(kAtOnce, rows - first);
        for (int64_t i = 0; i < count; ++i) {
          for (int64_t c = 0; c < panel.size(); c += kLanes) {
            transform<M::kToResults>(sums_ + (first + i) * kPanel + c, kTileSide * step, step, &results[i * kPixels][c],
                                     kPanel);
          }
        }
        end_panel(ending_, {results[0], std::span(places_).subspan(first * kPixels, count * kPixels)}, panel, thread_);
      }
    });
  }

  const Convolving& plan_;
  const Source& source_;
  const float* filter_;
  const Ending& ending_;
  float* block_;
  float* sums_;
  int thread_;
  Range rows_;
  Range columns_;
  Cut chunks_;  // Of the depth, so that the filter's part stays in a cache for all the rows.
  std::array<int64_t, Convolving::kMostBlockPixels> places_;
  Prefetcher inputs_;
  Prefetcher results_;
};

void convolve_share(const Convolving& plan, const Source& source, const float* filter, const Ending& ending,
                    float* scratch, int thread) {
  Convolver(plan, source, filter, ending, scratch, thread).run();
}

int64_t tile_columns() { return kPanel; }
bool has_pairs() { return kHasPairs; }

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(convolve_share);
HWY_EXPORT(tile_columns);
HWY_EXPORT(has_pairs);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(tile_columns)(); }
bool can_multiply_pairs() { return HWY_DYNAMIC_DISPATCH(has_pairs)(); }

void convolve(const Convolving& plan, const Source& source, const float* packed_filter, const Ending& ending,
              float* scratch) {
  const auto run = HWY_DYNAMIC_POINTER(convolve_share);
  parallel_for(thread_count(), [&](Part part) {
    if (part.index < plan.threads()) run(plan, source, packed_filter, ending, scratch, part.index);
  });
}

}  // namespace cnnbench::cpu
#endif
