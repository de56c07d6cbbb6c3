// The activations and their gradients, for a vector of floats.

#if defined(CNNBENCH_BACKEND_CPU_KERNELS_ACTIVATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CNNBENCH_BACKEND_CPU_KERNELS_ACTIVATION_INL_H
#undef CNNBENCH_BACKEND_CPU_KERNELS_ACTIVATION_INL_H
#else
#define CNNBENCH_BACKEND_CPU_KERNELS_ACTIVATION_INL_H
#endif

#include <numbers>

#include "backend/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {

// A NaN passes through. Min and Max do that for their second argument, but only on x86.
HWY_INLINE Vec activate(Clamp clamp, Vec x) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2) return hn::Min(splat(clamp.high), hn::Max(splat(clamp.low), x));
  x = hn::IfThenElse(hn::Lt(x, splat(clamp.low)), splat(clamp.low), x);
  return hn::IfThenElse(hn::Gt(x, splat(clamp.high)), splat(clamp.high), x);
}

HWY_INLINE Vec activation_gradient(Clamp clamp, Vec dy, Vec y) {
  return hn::IfThenZeroElse(hn::Or(hn::Le(y, splat(clamp.low)), hn::Ge(y, splat(clamp.high))), dy);
}

// Returns exp(factor * x), to 3e-7 of the result. Beyond exp(-80) and exp(80) the result stays as there, and for a NaN
// it may be any number. It has few instructions and a short chain of them, as that chain sets the speed.
HWY_INLINE Vec exp_of(float factor, Vec x) {
  const hn::RebindToSigned<Floats> integers;
  const Vec magic = splat(0x1.8p23F);  // Adding it rounds to a whole number, and leaves that in the lowest bits.
  const Vec to_base_2 = splat(factor * std::numbers::log2e_v<float>);
  x = hn::Min(hn::Max(x, splat(-80 / std::abs(factor))), splat(80 / std::abs(factor)));
  const Vec shifted = hn::MulAdd(x, to_base_2, magic), f = hn::MulSub(x, to_base_2, shifted - magic), square = f * f;
  const Vec high = hn::MulAdd(splat(0.00132647239F), f, splat(0.00967151287F));
  const Vec middle = hn::MulAdd(splat(0.0555073375F), f, splat(0.240222421F));
  const Vec power = hn::MulAdd(hn::MulAdd(high, square, middle), square, hn::MulAdd(splat(0.693146978F), f, splat(1)));
  return hn::BitCast(kFloats, hn::BitCast(integers, power) + hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
}

// EfficientNet spends a tenth of its time in SiLU, so it gets loops of its own, with the constants in registers.
struct Silu {};

HWY_INLINE Vec sigmoid(Vec x) { return splat(1) / (splat(1) + exp_of(-1, x)); }
HWY_INLINE Vec activate(Silu /*function*/, Vec x) { return x * sigmoid(x); }

HWY_INLINE Vec activation_gradient(Silu /*function*/, Vec dy, Vec x) {
  const Vec gate = sigmoid(x);
  return dy * gate * hn::MulAdd(x, splat(1) - gate, splat(1));
}

// Serves the activations that have no vector form below.
HWY_NOINLINE inline Vec lane_by_lane(Curved function, Vec x, float Curved::Point::* part) {
  float values[kLanes];
  store(x, values, AllLanes{});
  for (float& value : values) value = function.at(value).*part;
  return load(values, AllLanes{});
}

// The branches cost little, as they go the same way for a whole tensor.
template <bool kSlope>
HWY_INLINE Vec evaluate(Curved function, Vec x) {
  const Vec one = splat(1);
  if (function.activation == Activation::kSilu)
    return kSlope ? activation_gradient(Silu{}, one, x) : activate(Silu{}, x);
  if (function.activation == Activation::kHardSwish) {
    if (!kSlope) return x * hn::Min(hn::Max(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), splat(0)), one);
    const Vec slope = hn::IfThenElse(hn::Ge(x, splat(3)), one, hn::MulAdd(x, splat(1.0F / 3), splat(0.5F)));
    return hn::IfThenZeroElse(hn::Le(x, splat(-3)), slope);
  }
  if (function.activation == Activation::kGelu) {
    // The tail of the normal distribution, to 1e-7, is from Abramowitz and Stegun, formula 26.2.17.
    const Vec density = splat(0.39894228F) * exp_of(-0.5F, x * x);
    const Vec t = one / hn::MulAdd(hn::Abs(x), splat(0.2316419F), one);
    Vec series = hn::MulAdd(splat(1.330274429F), t, splat(-1.821255978F));
    series = hn::MulAdd(series, t, splat(1.781477937F));
    series = hn::MulAdd(series, t, splat(-0.356563782F));
    series = hn::MulAdd(series, t, splat(0.319381530F));
    const Vec tail = density * t * series, gate = hn::IfNegativeThenElse(x, tail, one - tail);
    return kSlope ? hn::MulAdd(x, density, gate) : x * gate;
  }
  return lane_by_lane(function, x, kSlope ? &Curved::Point::slope : &Curved::Point::value);
}

HWY_INLINE Vec activate(Curved function, Vec x) { return evaluate<false>(function, x); }
HWY_INLINE Vec activation_gradient(Curved function, Vec dy, Vec x) { return dy * evaluate<true>(function, x); }

// Does what with_function does, for code of this instruction set.
template <class Body>
HWY_INLINE void with_activation(Activation activation, Body body) {
  is_clamp(activation)              ? body(clamp_of(activation))
  : activation == Activation::kSilu ? body(Silu{})
                                    : body(Curved{activation});
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
