#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/channels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// A row of values with Lrn::kRadius zeros on each side, in one thread's scratch space.
class PaddedRow {
 public:
  PaddedRow(float* memory, int64_t channels) : values_(memory + Lrn::kRadius) {
    std::fill_n(memory, channels + 2 * Lrn::kRadius, 0.0F);
  }

  float* values() const { return values_; }

  template <class Lanes>
  HWY_INLINE Vec sum_neighbours(int64_t c, Lanes lanes) const {
    Vec sum = splat(0);
    for (int offset = -Lrn::kRadius; offset <= Lrn::kRadius; ++offset) sum += load(values_ + c + offset, lanes);
    return sum;
  }

 private:
  float* values_;
};

// Calls body(index of the row's first element, squares of x, spare row) for each row, on all threads.
template <class T, class Body>
void for_each_lrn_row(const TensorType& type, const T* x, void* memory, Body body) {
  const int64_t channels = type.channels();
  const ChannelScratch scratch(channels + 2 * Lrn::kRadius, memory);
  parallel_for(type.rows(), [&](Part part) HWY_ATTR {
    const PaddedRow squares(scratch.recent_sums(part.index), channels);
    const PaddedRow spare(scratch.recent_sums(part.index) + scratch.width(), channels);
    for (int64_t start = part.begin * channels; start < part.end * channels; start += channels) {
      for_each_vector(0, channels, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
        const Vec value = load(x + start + c, lanes);
        store(value * value, squares.values() + c, lanes);
      });
      body(start, squares, spare);
    }
  });
}

HWY_INLINE Vec lrn_base(Vec sum_of_squares) { return hn::MulAdd(splat(Lrn::kAlpha), sum_of_squares, splat(1)); }

HWY_INLINE Vec lrn_power(Vec base) {
  static_assert(Lrn::kPower == 0.75);
  return hn::Sqrt(base * hn::Sqrt(base));
}

void lrn(const Region& region, const Operands& io) {
  const TensorType& type = region.inputs[0];
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.input<T>(0);
    T* y = io.output<T>(0);
    for_each_lrn_row(type, x, io.scratch, [&](int64_t start, const PaddedRow& squares, const PaddedRow&) HWY_ATTR {
      for_each_vector(0, type.channels(), [&](int64_t c, auto lanes) CNNBENCH_INLINE {
        store(load(x + start + c, lanes) / lrn_power(lrn_base(squares.sum_neighbours(c, lanes))), y + start + c, lanes);
      });
    });
  });
}

void lrn_grad(const Region& region, const Operands& io) {
  const TensorType& type = region.inputs[0];
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.input<T>(0), *x = io.input<T>(1);
    T* dx = io.output<T>(0);
    for_each_lrn_row(
        type, x, io.scratch, [&](int64_t start, const PaddedRow& squares, const PaddedRow& dbases) HWY_ATTR {
          for_each_vector(0, type.channels(), [&](int64_t c, auto lanes) CNNBENCH_INLINE {
            const Vec base = lrn_base(squares.sum_neighbours(c, lanes));
            store(load(dy + start + c, lanes) * load(x + start + c, lanes) / (lrn_power(base) * base),
                  dbases.values() + c, lanes);
          });
          for_each_vector(0, type.channels(), [&](int64_t c, auto lanes) CNNBENCH_INLINE {
            const Vec direct = load(dy + start + c, lanes) / lrn_power(lrn_base(squares.sum_neighbours(c, lanes)));
            const Vec weight = splat(2 * Lrn::kAlpha * Lrn::kPower) * load(x + start + c, lanes);
            store(hn::NegMulAdd(weight, dbases.sum_neighbours(c, lanes), direct), dx + start + c, lanes);
          });
        });
  });
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

namespace {

// These two only copy, so they need no code for each instruction set.
void concat(const Region& region, const Operands& io) {
  const auto& op = region.as<Concat>();
  const int64_t size = size_of(region.outputs[0].dtype);
  parallel_for(region.outputs[0].rows(), [&](Part part) {
    char* y = io.output<char>(0) + part.begin * region.outputs[0].channels() * size;
    for (int64_t row = part.begin; row < part.end; ++row) {
      y = std::fill_n(y, op.zeros_before * size, 0);
      for (size_t i = 0; i < region.inputs.size(); ++i) {
        const int64_t bytes = region.inputs[i].channels() * size;
        y = std::copy_n(io.input<char>(i) + row * bytes, bytes, y);
      }
      y = std::fill_n(y, op.zeros_after * size, 0);
    }
  });
}

void slice(const Region& region, const Operands& io) {
  const auto& op = region.as<Slice>();
  const int64_t size = size_of(region.inputs[0].dtype);
  const int64_t channels = region.inputs[0].channels();
  parallel_for(region.inputs[0].rows(), [&](Part part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      std::copy_n(io.input<char>(0) + (row * channels + op.first) * size, op.count * size,
                  io.output<char>(0) + row * op.count * size);
    }
  });
}

}  // namespace

Kernel kernel_for(const Concat& /*op*/, const Region& region) { return host_kernel("copy", region, concat); }

Kernel kernel_for(const Slice& /*op*/, const Region& region) { return host_kernel("copy", region, slice); }

HWY_EXPORT(lrn);
HWY_EXPORT(lrn_grad);

Kernel kernel_for(const Lrn& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(lrn),
                     ChannelScratch::bytes(region.inputs[0].channels() + 2 * Lrn::kRadius));
}

Kernel kernel_for(const LrnGrad& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(lrn_grad),
                     ChannelScratch::bytes(region.inputs[0].channels() + 2 * Lrn::kRadius));
}

}  // namespace cnnbench::cpu
#endif
