// The SIMD kernels for pooling. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// A few vectors of a pass's result, and the rectangle of the other tensor that they are gathered from. Gradients are
// gathered too, rather than scattered, so every element is written once and by one thread.
struct Patch {
  int64_t row;
  int64_t column;
  Slide::Range rows;
  Slide::Range columns;
  int64_t origin;  // The index, in the other tensor, of these channels of this picture's first pixel.
  int64_t row_step;
  int64_t column_step;

  // Calls visit(index, row, column) for each cell of the rectangle.
  template <class Visit>
  HWY_INLINE void for_each_cell(Visit visit) const {
    for (int64_t h = rows.begin; h < rows.end; ++h) {
      for (int64_t w = columns.begin; w < columns.end; ++w) visit(origin + h * row_step + w * column_step, h, w);
    }
  }
};

enum class Pass { kForward, kBackward };

// Neighbouring vectors of a pixel. They share the scalar work for each cell, which would cost more than one
// vector's work.
template <int kVectors, class Lanes>
struct Bundle {
  static constexpr int kCount = kVectors;

  // Calls visit(number of the vector, its offset).
  template <class Visit>
  HWY_INLINE void for_each(Visit visit) const {
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) visit(v, v * kLanes);
  }

  Lanes lanes;
};

// Calls body(index in the result, patch, bundle) on all threads.
template <Pass kPass, class Body>
void for_each_patch(const Window& window, int64_t channels, Body body) {
  constexpr bool kForward = kPass == Pass::kForward;
  const auto written = kForward ? &Slide::output : &Slide::input;
  const auto read = kForward ? &Slide::input : &Slide::output;
  parallel_for(window.batch * window.rows.*written, [&](Part part) HWY_ATTR {
    const Body local = body;  // Stores cannot alias this copy.
    const Slide rows = window.rows;
    const Slide columns = window.columns;
    Patch patch{.row_step = columns.*read * channels, .column_step = channels};
    for (int64_t line = part.begin; line < part.end; ++line) {
      const int64_t picture = line / rows.*written * rows.*read * patch.row_step;
      patch.row = line % rows.*written;
      patch.rows = kForward ? rows.inputs_of(patch.row) : rows.outputs_of(patch.row);
      for (patch.column = 0; patch.column < columns.*written; ++patch.column) {
        patch.columns = kForward ? columns.inputs_of(patch.column) : columns.outputs_of(patch.column);
        const auto gather = [&](int64_t c, auto bundle) CNNBENCH_INLINE {
          patch.origin = picture + c;
          local((line * columns.*written + patch.column) * channels + c, patch, bundle);
        };
        int64_t first = 0;
        for (; first + 4 * kLanes <= channels; first += 4 * kLanes) gather(first, Bundle<4, AllLanes>{});
        for_each_vector(first, channels, [&]<class Lanes>(int64_t c, Lanes lanes) CNNBENCH_INLINE {
          gather(c, Bundle<1, Lanes>{lanes});
        });
      }
    }
  });
}

// The number, within the window at output (oh, ow), of the input cell (h, w).
HWY_INLINE Vec tap_of(const Window& window, int64_t oh, int64_t ow, int64_t h, int64_t w) {
  return splat((h - window.rows.start(oh)) * window.columns.size + w - window.columns.start(ow));
}

void max_pool(const OpSignature& signature, const Operands& io) {
  const Window window = signature.as<MaxPool>().window;
  with_stored_type(signature[MaxPool::kX].dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.get<T>(MaxPool::kX);
    T* y = io.get<T>(MaxPool::kY);
    auto* winners = io.get<uint8_t>(MaxPool::kWinners);
    const auto pool = [=]<class B>(int64_t i, const Patch& patch, B bundle) CNNBENCH_INLINE {
      Vec best[B::kCount], winner[B::kCount];
      const Vec first_tap = tap_of(window, patch.row, patch.column, patch.rows.begin, patch.columns.begin);
      bundle.for_each([&](int v, int64_t) CNNBENCH_INLINE { best[v] = splat(-kInfinity), winner[v] = first_tap; });
      patch.for_each_cell([&](int64_t cell, int64_t h, int64_t w) CNNBENCH_INLINE {
        const Vec tap = tap_of(window, patch.row, patch.column, h, w);
        bundle.for_each([&](int v, int64_t c) CNNBENCH_INLINE {
          const Vec value = load(x + cell + c, bundle.lanes);
          const auto wins = hn::Or(hn::Gt(value, best[v]), hn::IsNaN(value));
          best[v] = hn::IfThenElse(wins, value, best[v]);
          winner[v] = hn::IfThenElse(wins, tap, winner[v]);
        });
      });
      bundle.for_each([&](int v, int64_t c) CNNBENCH_INLINE {
        store(best[v], y + i + c, bundle.lanes);
        store(winner[v], winners + i + c, bundle.lanes);
      });
    };
    for_each_patch<Pass::kForward>(window, signature[MaxPool::kX].channels(), pool);
  });
}

// Writes the sum over each patch of term(index in the other tensor, factor, lanes), where factor_of(patch, row, column)
// gives a cell's factor.
template <Pass kPass, class T, class FactorOf, class Term>
void sum_each_patch(const Window& window, int64_t channels, T* result, FactorOf factor_of, Term term) {
  for_each_patch<kPass>(window, channels, [=]<class B>(int64_t i, const Patch& patch, B bundle) CNNBENCH_INLINE {
    Vec sums[B::kCount];
    bundle.for_each([&](int v, int64_t) CNNBENCH_INLINE { sums[v] = splat(0); });
    patch.for_each_cell([&](int64_t cell, int64_t h, int64_t w) CNNBENCH_INLINE {
      const Vec factor = factor_of(patch, h, w);
      bundle.for_each([&](int v, int64_t c) CNNBENCH_INLINE { sums[v] += term(cell + c, factor, bundle.lanes); });
    });
    bundle.for_each([&](int v, int64_t c) CNNBENCH_INLINE { store(sums[v], result + i + c, bundle.lanes); });
  });
}

void max_pool_grad(const OpSignature& signature, const Operands& io) {
  const Window window = signature.as<MaxPoolGrad>().window;
  with_stored_type(signature[MaxPoolGrad::kDy].dtype, [&]<class T>(T) HWY_ATTR {
    const T* dy = io.get<T>(MaxPoolGrad::kDy);
    const auto* winners = io.get<uint8_t>(MaxPoolGrad::kWinners);
    sum_each_patch<Pass::kBackward>(
        window, signature[MaxPoolGrad::kDy].channels(), io.get<T>(MaxPoolGrad::kDx),
        [=](const Patch& patch, int64_t oh, int64_t ow)
            CNNBENCH_INLINE { return tap_of(window, oh, ow, patch.row, patch.column); },
        [=](int64_t i, Vec tap, auto lanes)
            CNNBENCH_INLINE { return hn::IfThenElseZero(hn::Eq(load(winners + i, lanes), tap), load(dy + i, lanes)); });
  });
}

// The two passes differ only in which window a cell's weight comes from.
template <Pass kPass, class O>
void average_pool(const OpSignature& signature, const Operands& io) {
  const Window window = signature.as<O>().window;
  with_stored_type(signature.inputs.front().dtype, [&]<class T>(T) HWY_ATTR {
    const auto* from = static_cast<const T*>(io.inputs.front());
    sum_each_patch<kPass>(
        window, signature.inputs.front().channels(), static_cast<T*>(io.outputs.front()),
        [=](const Patch& patch, int64_t h, int64_t w) CNNBENCH_INLINE {
          return splat(1.0F / (kPass == Pass::kForward
                                   ? patch.rows.size() * patch.columns.size()
                                   : window.rows.inputs_of(h).size() * window.columns.inputs_of(w).size()));
        },
        [=](int64_t i, Vec weight, auto lanes) CNNBENCH_INLINE { return weight * load(from + i, lanes); });
  });
}

std::optional<Kernel> pooling_kernel(const OpSignature& signature) {
  if (signature.is<MaxPool>()) return simd_kernel(signature, max_pool);
  if (signature.is<MaxPoolGrad>()) return simd_kernel(signature, max_pool_grad);
  if (signature.is<AveragePool>()) return simd_kernel(signature, average_pool<Pass::kForward, AveragePool>);
  if (signature.is<AveragePoolGrad>()) return simd_kernel(signature, average_pool<Pass::kBackward, AveragePoolGrad>);
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
