#include "backend/cuda/kernels/pool_window.h"

namespace cnnbench::cuda {
namespace {

enum class Pool { kMax, kMaxGrad, kAverage, kAverageGrad };
constexpr bool is_forward(Pool pool) { return pool == Pool::kMax || pool == Pool::kAverage; }

template <class P, Pool kPool>
struct PoolPack {
  DEVICE void operator()(int i) const {
    const auto [pixel, pack] = shape.packs.split(i);
    const Reach reach(shape, pixel, pack, is_forward(kPool));
    if constexpr (kPool == Pool::kMax) {
      const Largest<P> largest = find_largest(shape, reach, from, [](float x, int /*k*/) { return x; });
      to[i] = largest.values;
      winners[i] = largest.winners;
    } else {
      float sums[P::kSize] = {};
      kPool == Pool::kMaxGrad ? gather_winnings(shape, reach, from, winners, sums) : average(reach, sums);
      P result;
      UNROLL for (int k = 0; k < P::kSize; ++k) result.set(k, sums[k]);
      to[i] = result;
    }
  }

  DEVICE void average(const Reach& reach, float* sums) const {
    const auto add = [&](const P& in, int h, int w) {
      const float share = 1 / (is_forward(kPool) ? shape.cells_of(reach.row, reach.column) : shape.cells_of(h, w));
      UNROLL for (int k = 0; k < P::kSize; ++k) sums[k] += share * in[k];
    };
    reach.for_each_cell<kUsualWindows>([&](int i) { return from[i]; }, add);
  }

  PoolShape shape;
  const P* from;
  P* to;
  Winners<P>* winners;
};

template <Pool kPool>
void pool(const Call& call, const Window& window, void* winners = nullptr) {
  const TensorType &input = call.signature.inputs.front(), &output = call.signature.outputs.front();
  with_pack(output, [&]<class P>(P) {
    using Body = PoolPack<P, kPool>;
    const PoolShape shape(window, is_forward(kPool), output.channels() / P::kSize);
    const int64_t read = input.elements() / P::kSize / window.batch,
                  written = output.elements() / P::kSize / window.batch;
    // Each launch takes as many pictures as 31 bits can index.
    const int64_t most = std::max<int64_t>(INT32_MAX / std::max(read, written), 1);
    for (int64_t first = 0; first < window.batch; first += most) {
      auto* taps = static_cast<Winners<P>*>(winners);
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
