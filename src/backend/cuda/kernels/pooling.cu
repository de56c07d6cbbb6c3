#include <cmath>

#include "backend/cuda/kernels/elements.h"

// A thread makes one pack of one pixel. The gradients gather from the windows over a pixel, so no two threads write
// the same element.
namespace cnnbench::cuda {
namespace {

// A thread's pixel and pack, and the pixels on the other side of the window that it reads.
struct Reach {
  DEVICE Reach(const Window& window, int64_t row_packs, int64_t i, bool forward) : packs(row_packs) {
    const Slide &rows = window.rows, &columns = window.columns;
    const uint32_t pixel = i / packs;
    const uint32_t width = forward ? columns.output : columns.input, height = forward ? rows.output : rows.input;
    row = pixel / width % height;
    column = pixel % width;
    other_rows = forward ? rows.inputs_of(row) : rows.outputs_of(row);
    other_columns = forward ? columns.inputs_of(column) : columns.outputs_of(column);
    other_width = forward ? columns.input : columns.output;
    first = pixel / width / height * (forward ? rows.input : rows.output) * other_width * packs + (i - pixel * packs);
  }

  DEVICE int64_t index(int64_t h, int64_t w) const { return first + (h * other_width + w) * packs; }

  int64_t packs;
  int64_t row;
  int64_t column;
  Slide::Range other_rows{};
  Slide::Range other_columns{};
  int64_t other_width;
  int64_t first;
};

DEVICE int tap_of(const Window& window, int64_t output_row, int64_t output_column, int64_t h, int64_t w) {
  return (h - window.rows.start(output_row)) * window.columns.size + w - window.columns.start(output_column);
}

DEVICE float cells_of(const Window& window, int64_t output_row, int64_t output_column) {
  return static_cast<int>(window.rows.inputs_of(output_row).size() * window.columns.inputs_of(output_column).size());
}

enum class Pool { kMax, kMaxGrad, kAverage, kAverageGrad };

template <class P, Pool kPool>
struct PoolPack {
  using Winners = Pack<uint8_t, P::kSize>;

  DEVICE void operator()(int64_t i) const {
    const Reach reach(window, packs, i, kPool == Pool::kMax || kPool == Pool::kAverage);
    float values[P::kSize] = {};
    Winners best{};
    for (int64_t h = reach.other_rows.begin; h < reach.other_rows.end; ++h) {
      for (int64_t w = reach.other_columns.begin; w < reach.other_columns.end; ++w) {
        const P in = from[reach.index(h, w)];
        if constexpr (kPool == Pool::kMax) {
          const bool is_first = h == reach.other_rows.begin && w == reach.other_columns.begin;
          const uint8_t tap = tap_of(window, reach.row, reach.column, h, w);
          UNROLL for (int k = 0; k < P::kSize; ++k) {
            if (!is_first && (in[k] <= values[k] || std::isnan(values[k]))) continue;
            values[k] = in[k];
            best.values[k] = tap;
          }
        } else if constexpr (kPool == Pool::kMaxGrad) {
          const Winners won = winners[reach.index(h, w)];
          const uint8_t tap = tap_of(window, h, w, reach.row, reach.column);
          UNROLL for (int k = 0; k < P::kSize; ++k) values[k] += won.values[k] == tap ? in[k] : 0;
        } else {
          const float share =
              1 / (kPool == Pool::kAverage ? cells_of(window, reach.row, reach.column) : cells_of(window, h, w));
          UNROLL for (int k = 0; k < P::kSize; ++k) values[k] += share * in[k];
        }
      }
    }
    P result;
    UNROLL for (int k = 0; k < P::kSize; ++k) result.set(k, values[k]);
    to[i] = result;
    if constexpr (kPool == Pool::kMax) winners[i] = best;
  }

  Window window;
  int64_t packs;  // The number of packs in a pixel.
  const P* from;
  P* to;
  Winners* winners;
};

template <Pool kPool>
void pool(const Call& call, const Window& window, void* winners = nullptr) {
  const TensorType& type = call.signature.outputs.front();
  with_pack(type, [&]<class P>(P) {
    using Body = PoolPack<P, kPool>;
    for_each(call.stream, type.elements() / P::kSize,
             Body{window, type.channels() / P::kSize, static_cast<const P*>(call.io.inputs.front()),
                  static_cast<P*>(call.io.outputs.front()), static_cast<typename Body::Winners*>(winners)});
  });
}

}  // namespace

void run(const MaxPool& op, const Call& call) { pool<Pool::kMax>(call, op.window, call.io[op.kWinners]); }
void run(const MaxPoolGrad& op, const Call& call) { pool<Pool::kMaxGrad>(call, op.window, call.io[op.kWinners]); }

void run(const AveragePool& op, const Call& call) {
  op.window.is_global() ? average_each_picture(op, call) : pool<Pool::kAverage>(call, op.window);
}

void run(const AveragePoolGrad& op, const Call& call) {
  op.window.is_global() ? spread_over_each_picture(op, call) : pool<Pool::kAverageGrad>(call, op.window);
}

}  // namespace cnnbench::cuda
