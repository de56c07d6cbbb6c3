#include <bit>
#include <cmath>

#include "backend/cuda/kernels/elements.h"

// A thread makes one pack of one pixel. The gradients gather from the windows over a pixel, so no two threads write
// the same element.
namespace cnnbench::cuda {
namespace {

// Divides a number below 2^31 with one multiplication. A GPU has no instruction that divides integers.
class Divisor {
 public:
  explicit Divisor(int64_t divisor)
      : value(divisor),
        shift_(std::bit_width<uint32_t>(divisor - 1)),
        multiplier_((((int64_t{1} << shift_) - divisor) << 32) / divisor + 1) {}

  DEVICE int into(uint32_t n) const { return (static_cast<uint32_t>(uint64_t{n} * multiplier_ >> 32) + n) >> shift_; }

  int value;

 private:
  int shift_;
  uint32_t multiplier_;
};

struct Cells {
  DEVICE int size() const { return end - begin; }

  int begin;
  int end;
};

// A Slide in 32 bits, as each 64-bit operation takes several instructions.
struct Axis {
  Axis(const Slide& slide, bool forward)
      : input(slide.input),
        output(slide.output),
        size(slide.size),
        before(slide.before),
        stride(slide.stride),
        written(forward ? output : input),
        read(forward ? input : output) {}

  DEVICE int start(int position) const { return position * stride.value - before; }
  DEVICE Cells inputs_of(int position) const {
    return {std::max(start(position), 0), std::min(start(position) + size, input)};
  }
  DEVICE Cells outputs_of(int cell) const {
    return {stride.into(std::max(cell + before - size + stride.value, 0)),
            std::min(stride.into(cell + before) + 1, output)};
  }

  int input, output, size, before;
  Divisor stride;
  Divisor written;  // The length of this pass's result.
  int read;
};

struct PoolShape {
  DEVICE int tap_of(int output_row, int output_column, int h, int w) const {
    return (h - rows.start(output_row)) * columns.size + w - columns.start(output_column);
  }
  DEVICE float cells_of(int output_row, int output_column) const {
    return rows.inputs_of(output_row).size() * columns.inputs_of(output_column).size();
  }

  Axis rows, columns;
  Divisor packs;  // The number of packs in a pixel.
};

// A thread's pixel and pack, and the pixels on the other side of the window that it reads.
struct Reach {
  DEVICE Reach(const PoolShape& shape, int i, bool forward) : packs(shape.packs.value), width(shape.columns.read) {
    const Axis &rows = shape.rows, &columns = shape.columns;
    const int pixel = shape.packs.into(i), line = columns.written.into(pixel), picture = rows.written.into(line);
    row = line - picture * rows.written.value;
    column = pixel - line * columns.written.value;
    other_rows = forward ? rows.inputs_of(row) : rows.outputs_of(row);
    other_columns = forward ? columns.inputs_of(column) : columns.outputs_of(column);
    first = picture * rows.read * width * packs + (i - pixel * packs);
  }

  DEVICE int index(int h, int w) const { return first + (h * width + w) * packs; }

  int packs;
  int width;
  int row;
  int column;
  Cells other_rows{};
  Cells other_columns{};
  int first;
};

enum class Pool { kMax, kMaxGrad, kAverage, kAverageGrad };
constexpr bool is_forward(Pool pool) { return pool == Pool::kMax || pool == Pool::kAverage; }

template <class P, Pool kPool>
struct PoolPack {
  using Winners = Pack<uint8_t, P::kSize>;

  DEVICE void operator()(int i) const {
    const Reach reach(shape, i, is_forward(kPool));
    float values[P::kSize] = {};
    Winners best{};
    for (int h = reach.other_rows.begin; h < reach.other_rows.end; ++h) {
      for (int w = reach.other_columns.begin; w < reach.other_columns.end; ++w) {
        const P in = from[reach.index(h, w)];
        if constexpr (kPool == Pool::kMax) {
          const bool is_first = h == reach.other_rows.begin && w == reach.other_columns.begin;
          const uint8_t tap = shape.tap_of(reach.row, reach.column, h, w);
          UNROLL for (int k = 0; k < P::kSize; ++k) {
            if (!is_first && (in[k] <= values[k] || std::isnan(values[k]))) continue;
            values[k] = in[k];
            best.values[k] = tap;
          }
        } else if constexpr (kPool == Pool::kMaxGrad) {
          const Winners won = winners[reach.index(h, w)];
          const uint8_t tap = shape.tap_of(h, w, reach.row, reach.column);
          UNROLL for (int k = 0; k < P::kSize; ++k) values[k] += won.values[k] == tap ? in[k] : 0;
        } else {
          const float share =
              1 / (kPool == Pool::kAverage ? shape.cells_of(reach.row, reach.column) : shape.cells_of(h, w));
          UNROLL for (int k = 0; k < P::kSize; ++k) values[k] += share * in[k];
        }
      }
    }
    P result;
    UNROLL for (int k = 0; k < P::kSize; ++k) result.set(k, values[k]);
    to[i] = result;
    if constexpr (kPool == Pool::kMax) winners[i] = best;
  }

  PoolShape shape;
  const P* from;
  P* to;
  Winners* winners;
};

template <Pool kPool>
void pool(const Call& call, const Window& window, void* winners = nullptr) {
  const TensorType &input = call.signature.inputs.front(), &output = call.signature.outputs.front();
  with_pack(output, [&]<class P>(P) {
    using Body = PoolPack<P, kPool>;
    const PoolShape shape{
        {window.rows, is_forward(kPool)}, {window.columns, is_forward(kPool)}, Divisor(output.channels() / P::kSize)};
    const int64_t read = input.elements() / P::kSize / window.batch,
                  written = output.elements() / P::kSize / window.batch;
    // Each launch takes as many pictures as 31 bits can index.
    const int64_t most = std::max<int64_t>(INT32_MAX / std::max(read, written), 1);
    for (int64_t first = 0; first < window.batch; first += most) {
      auto* taps = static_cast<typename Body::Winners*>(winners);
      for_each(call.stream, std::min(most, window.batch - first) * written,
               Body{shape, static_cast<const P*>(call.io.inputs.front()) + first * read,
                    static_cast<P*>(call.io.outputs.front()) + first * written,
                    taps == nullptr ? nullptr : taps + first * (is_forward(kPool) ? written : read)});
    }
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
