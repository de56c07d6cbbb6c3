// The SIMD kernels for the ops that work across channels. kernels.cpp includes this once for each instruction set.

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

void lrn(const OpSignature& signature, const Operands& io) {
  const TensorType& type = signature[Lrn::kX];
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.get<T>(Lrn::kX);
    T* y = io.get<T>(Lrn::kY);
    for_each_lrn_row(type, x, io.scratch, [&](int64_t start, const PaddedRow& squares, const PaddedRow&) HWY_ATTR {
      for_each_vector(0, type.channels(), [&](int64_t c, auto lanes) CNNBENCH_INLINE {
        store(load(x + start + c, lanes) / lrn_power(lrn_base(squares.sum_neighbours(c, lanes))), y + start + c, lanes);
      });
    });
  });
}

void lrn_grad(const OpSignature& signature, const Operands& io) {
  const TensorType& type = signature[LrnGrad::kDy];
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.get<T>(LrnGrad::kDy), *x = io.get<T>(LrnGrad::kX);
    T* dx = io.get<T>(LrnGrad::kDx);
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

void concat(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<Concat>();
  const int64_t size = size_of(signature[op.kY].dtype);
  parallel_for(signature[op.kY].rows(), [&](Part part) {
    char* y = io.get<char>(op.kY) + part.begin * signature[op.kY].channels() * size;
    for (int64_t row = part.begin; row < part.end; ++row) {
      y = std::fill_n(y, op.zeros_before * size, 0);
      for (size_t i = 0; i < signature.inputs.size(); ++i) {
        const int64_t bytes = signature.inputs[i].channels() * size;
        y = std::copy_n(io.get<char>(In{i}) + row * bytes, bytes, y);
      }
      y = std::fill_n(y, op.zeros_after * size, 0);
    }
  });
}

void slice(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<Slice>();
  const int64_t size = size_of(signature[op.kX].dtype);
  const int64_t channels = signature[op.kX].channels();
  parallel_for(signature[op.kX].rows(), [&](Part part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      std::copy_n(io.get<char>(op.kX) + (row * channels + op.first) * size, op.count * size,
                  io.get<char>(op.kY) + row * op.count * size);
    }
  });
}

std::optional<Kernel> channels_kernel(const OpSignature& signature) {
  const auto sums_bytes = [&] { return ChannelScratch::bytes(signature.inputs.front().channels() + 2 * Lrn::kRadius); };
  if (signature.is<Concat>()) return simd_kernel(signature, concat);
  if (signature.is<Slice>()) return simd_kernel(signature, slice);
  if (signature.is<Lrn>()) return simd_kernel(signature, lrn, sums_bytes());
  if (signature.is<LrnGrad>()) return simd_kernel(signature, lrn_grad, sums_bytes());
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
