// The SIMD kernels for pooling. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// One vector of a pass's result, and the rectangle of the other tensor that it is gathered from. Gradients are gathered
// too, rather than scattered, so every element is written once and by one thread.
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

// Calls body(index in the result, patch, lanes) on all threads.
template <Pass kPass, class Body>
void for_each_patch(const Window& window, int64_t channels, Body body) {
  constexpr bool kForward = kPass == Pass::kForward;
  const auto written = kForward ? &Slide::output : &Slide::input;
  const auto read = kForward ? &Slide::input : &Slide::output;
  parallel_for(window.batch * window.rows.*written, [&](Part part) HWY_ATTR {
    const Slide rows = window.rows;
    const Slide columns = window.columns;
    Patch patch{.row_step = columns.*read * channels, .column_step = channels};
    for (int64_t line = part.begin; line < part.end; ++line) {
      const int64_t picture = line / rows.*written * rows.*read * patch.row_step;
      patch.row = line % rows.*written;
      patch.rows = kForward ? rows.inputs_of(patch.row) : rows.outputs_of(patch.row);
      for (patch.column = 0; patch.column < columns.*written; ++patch.column) {
        patch.columns = kForward ? columns.inputs_of(patch.column) : columns.outputs_of(patch.column);
        for_each_vector(0, channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
          patch.origin = picture + c;
          body((line * columns.*written + patch.column) * channels + c, patch, lanes);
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
    for_each_patch<Pass::kForward>(
        window, signature[MaxPool::kX].channels(), [=](int64_t i, const Patch& patch, auto lanes) CNNBENCH_INLINE {
          Vec best = splat(-kInfinity);
          Vec winner = tap_of(window, patch.row, patch.column, patch.rows.begin, patch.columns.begin);
          patch.for_each_cell([&](int64_t cell, int64_t h, int64_t w) CNNBENCH_INLINE {
            const Vec value = load(x + cell, lanes);
            const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
            best = hn::IfThenElse(wins, value, best);
            winner = hn::IfThenElse(wins, tap_of(window, patch.row, patch.column, h, w), winner);
          });
          store(best, y + i, lanes);
          store(winner, winners + i, lanes);
        });
  });
}

void max_pool_grad(const OpSignature& signature, const Operands& io) {
  const Window window = signature.as<MaxPoolGrad>().window;
  with_stored_type(signature[MaxPoolGrad::kDy].dtype, [&]<class T>(T) HWY_ATTR {
    const T* dy = io.get<T>(MaxPoolGrad::kDy);
    const auto* winners = io.get<uint8_t>(MaxPoolGrad::kWinners);
    T* dx = io.get<T>(MaxPoolGrad::kDx);
    for_each_patch<Pass::kBackward>(
        window, signature[MaxPoolGrad::kDy].channels(), [=](int64_t i, const Patch& patch, auto lanes) CNNBENCH_INLINE {
          Vec sum = splat(0);
          patch.for_each_cell([&](int64_t cell, int64_t oh, int64_t ow) CNNBENCH_INLINE {
            const auto won = hn::Eq(load(winners + cell, lanes), tap_of(window, oh, ow, patch.row, patch.column));
            sum += hn::IfThenElseZero(won, load(dy + cell, lanes));
          });
          store(sum, dx + i, lanes);
        });
  });
}

void average_pool(const OpSignature& signature, const Operands& io) {
  with_stored_type(signature[AveragePool::kX].dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.get<T>(AveragePool::kX);
    T* y = io.get<T>(AveragePool::kY);
    for_each_patch<Pass::kForward>(
        signature.as<AveragePool>().window, signature[AveragePool::kX].channels(),
        [=](int64_t i, const Patch& patch, auto lanes) CNNBENCH_INLINE {
          Vec sum = splat(0);
          patch.for_each_cell([&](int64_t cell, int64_t, int64_t) CNNBENCH_INLINE { sum += load(x + cell, lanes); });
          store(sum / splat(patch.rows.size() * patch.columns.size()), y + i, lanes);
        });
  });
}

void average_pool_grad(const OpSignature& signature, const Operands& io) {
  const Window window = signature.as<AveragePoolGrad>().window;
  with_stored_type(signature[AveragePoolGrad::kDy].dtype, [&]<class T>(T) HWY_ATTR {
    const T* dy = io.get<T>(AveragePoolGrad::kDy);
    T* dx = io.get<T>(AveragePoolGrad::kDx);
    for_each_patch<Pass::kBackward>(window, signature[AveragePoolGrad::kDy].channels(),
                                    [=](int64_t i, const Patch& patch, auto lanes) CNNBENCH_INLINE {
                                      Vec sum = splat(0);
                                      patch.for_each_cell([&](int64_t cell, int64_t oh, int64_t ow) CNNBENCH_INLINE {
                                        sum += load(dy + cell, lanes) / splat(window.rows.inputs_of(oh).size() *
                                                                              window.columns.inputs_of(ow).size());
                                      });
                                      store(sum, dx + i, lanes);
                                    });
  });
}

std::optional<Kernel> pooling_kernel(const OpSignature& signature) {
  if (signature.is<MaxPool>()) return simd_kernel(signature, max_pool);
  if (signature.is<MaxPoolGrad>()) return simd_kernel(signature, max_pool_grad);
  if (signature.is<AveragePool>()) return simd_kernel(signature, average_pool);
  if (signature.is<AveragePoolGrad>()) return simd_kernel(signature, average_pool_grad);
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
