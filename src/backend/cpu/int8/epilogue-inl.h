// This is the epilogue of the int8 convolutions. It turns a panel's sums into results.

#if defined(CNNBENCH_BACKEND_CPU_INT8_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_INT8_EPILOGUE_INL_H
#undef CNNBENCH_BACKEND_CPU_INT8_EPILOGUE_INL_H
#else
#define CNNBENCH_BACKEND_CPU_INT8_EPILOGUE_INL_H
#endif

#include "backend/cpu/int8/engine.h"
#include "backend/cpu/int8/tile-inl.h"
#include "backend/cpu/kernels/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// The sums for a rectangle of pixels. Those of neighbouring pixels in a row are kPanel floats apart.
struct SumsOfPixels {
  const float* sums;
  int64_t first_pixel;
  int64_t columns;
  int64_t rows = 1;
  int64_t row_step = 0;  // In `sums`, counted in pixels.
};

// It folds all scales and zeros of one panel into a few coefficients, so that each step is one instruction.
class Int8Epilogue {
 public:
  HWY_INLINE Int8Epilogue(const Int8Plan& plan, const Int8Operands& operands, Range panel)
      : operands_(operands), panel_(panel), outputs_(plan.shape.outputs), width_(plan.shape.window.columns.output) {
    for_each_vector(panel.begin, panel.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      fold(c, lanes, vectors_[(c - panel.begin) / kLanes]);
    });
  }

  HWY_INLINE void finish(const SumsOfPixels& pixels) const {
    const bool is_plain = !operands_.sum_levels.scales && !operands_.residual && operands_.result_levels.scales;
    with_activation(operands_.activation, [&](auto function) CNNBENCH_INLINE {
      is_plain ? write<true>(function, pixels) : write<false>(function, pixels);
    });
  }

 private:
  struct Coefficients {
    Vec factor, shift;
    Vec least_level, most_level, level_factor, level_shift;  // For a sum that is rounded.
    Vec residual_factor;
    Vec result_factor, result_shift;  // These follow a curved activation.
    Vec low, high;
  };

  // A clamp commutes with the result's scale and zero, so those go into the earlier steps.
  template <class Lanes>
  HWY_INLINE void fold(int64_t c, Lanes lanes, Coefficients& k) const {
    const Int8Operands& o = operands_;
    const bool gives_bytes = o.result_levels.scales != nullptr, clamps = is_clamp(o.activation);
    k.result_factor = gives_bytes ? splat(1) / scales_of(o.result_levels, c, lanes) : splat(1);
    k.result_shift = gives_bytes ? zeros_of(o.result_levels, c, lanes) : splat(0);
    const Clamp clamp = clamps ? clamp_of(o.activation) : Clamp();
    k.low = hn::MulAdd(splat(clamp.low), k.result_factor, k.result_shift);
    k.high = hn::MulAdd(splat(clamp.high), k.result_factor, k.result_shift);
    if (gives_bytes) k.low = hn::Max(k.low, splat(0)), k.high = hn::Min(k.high, splat(255));

    Vec factor = clamps ? k.result_factor : splat(1), shift = clamps ? k.result_shift : splat(0);
    k.residual_factor = factor;
    if (o.residual_levels.scales != nullptr) {
      k.residual_factor *= scales_of(o.residual_levels, c, lanes);
      shift -= k.residual_factor * zeros_of(o.residual_levels, c, lanes);
    }
    if (o.sum_levels.scales != nullptr) {
      const Vec scale = scales_of(o.sum_levels, c, lanes), zero = zeros_of(o.sum_levels, c, lanes);
      k.least_level = hn::Neg(zero), k.most_level = splat(255) - zero;
      k.level_factor = scale * factor, k.level_shift = shift;
      factor = splat(1) / scale, shift = splat(0);
    }
    k.factor = scales_of(o.x_levels, c, lanes) * load(o.filter_scales + c, lanes) * factor;
    k.shift = o.bias == nullptr ? shift : hn::MulAdd(load(o.bias + c, lanes), factor, shift);
  }

  template <bool kIsPlain, class Function>
  HWY_NOINLINE void write(Function function, const SumsOfPixels& original) const {
    // Stores cannot alias these copies.
    const SumsOfPixels pixels = original;
    const int64_t outputs = outputs_, width = width_;
    const bool rounds = !kIsPlain && operands_.sum_levels.scales, has_byte_residual = operands_.residual_levels.scales;
    const bool gives_bytes = kIsPlain || operands_.result_levels.scales;
    const void* const residual = kIsPlain ? nullptr : operands_.residual;
    void* const result = operands_.result;

    const auto value_of = [=](const Coefficients& k, const float* sum, int64_t i, auto lanes) CNNBENCH_INLINE {
      Vec y = hn::MulAdd(load(sum, AllLanes{}), k.factor, k.shift);
      if (rounds)
        y = hn::MulAdd(hn::Round(hn::Min(hn::Max(y, k.least_level), k.most_level)), k.level_factor, k.level_shift);
      if (residual != nullptr) {
        y = hn::MulAdd(has_byte_residual ? load(static_cast<const uint8_t*>(residual) + i, lanes)
                                         : load(static_cast<const float*>(residual) + i, lanes),
                       k.residual_factor, y);
      }
      if constexpr (!std::is_same_v<Function, Clamp>)
        y = hn::MulAdd(activate(function, y), k.result_factor, k.result_shift);
      return hn::Min(k.high, hn::Max(k.low, y));
    };
    const auto for_each_pixel = [&](int64_t channel, auto body) CNNBENCH_INLINE {
      for (int64_t row = 0; row < pixels.rows; ++row) {
        const float* sum = pixels.sums + row * pixels.row_step * kPanel + channel - panel_.begin;
        int64_t i = (pixels.first_pixel + row * width) * outputs + channel;
        for (int64_t column = 0; column < pixels.columns; ++column, sum += kPanel, i += outputs) body(sum, i);
      }
    };

    int64_t channel = panel_.begin;
    for (; channel + 2 * kLanes <= panel_.end; channel += 2 * kLanes) {
      const Coefficients first = vectors_[(channel - panel_.begin) / kLanes],
                         second = vectors_[(channel - panel_.begin) / kLanes + 1];
      for_each_pixel(channel, [&](const float* sum, int64_t i) CNNBENCH_INLINE {
        const Vec a = value_of(first, sum, i, AllLanes{}), b = value_of(second, sum + kLanes, i + kLanes, AllLanes{});
        if (gives_bytes) return store_levels(a, b, static_cast<uint8_t*>(result) + i);
        store(a, static_cast<float*>(result) + i, AllLanes{});
        store(b, static_cast<float*>(result) + i + kLanes, AllLanes{});
      });
    }
    for_each_vector(channel, panel_.end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
      const Coefficients own = vectors_[(c - panel_.begin) / kLanes];
      for_each_pixel(c, [&](const float* sum, int64_t i) CNNBENCH_INLINE {
        const Vec y = value_of(own, sum, i, lanes);
        gives_bytes ? store_levels(y, static_cast<uint8_t*>(result) + i, lanes)
                    : store(y, static_cast<float*>(result) + i, lanes);
      });
    });
  }

  const Int8Operands& operands_;
  Range panel_;
  int64_t outputs_;
  int64_t width_;
  Coefficients vectors_[kTileVectors] = {};
};

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
