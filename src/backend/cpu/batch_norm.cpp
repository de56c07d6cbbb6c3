#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Both passes call this, so that the backward one finds the same y, bit for bit, as the forward one stored.
float inverse_deviation(float variance, float epsilon) { return 1 / std::sqrt(variance + epsilon); }

// Reads x twice and writes y once.
void batch_norm(const Region& region, const Operands& io) {
  const auto& op = region.as<BatchNorm>();
  const TensorType& type = region.inputs[0];
  const double rows = type.rows();
  const Clamp clamp(op.activation);
  const auto *gamma = io.input<float>(1), *beta = io.input<float>(2);
  auto *mean = io.output<float>(1), *variance = io.output<float>(2);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float* scale = scratch.shared(0);

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *x = io.input<T>(0), *residual = io.input<T>(3);
    T* y = io.output<T>(0);

    // Sums of x minus its first row. Plain sums of squares would cancel where the mean is far from zero.
    sum_each_channel(
        type, scratch,
        [=](int64_t i, int64_t c, auto lanes, Vec& sum, Vec& squares) CNNBENCH_INLINE {
          const Vec shifted = load(x + i, lanes) - load(x + c, lanes);
          sum += shifted;
          squares = hn::MulAdd(shifted, shifted, squares);
        },
        [&](int64_t c, double sum, double squares) HWY_ATTR {
          const double offset = sum / rows;
          mean[c] = hwy::ConvertScalarTo<float>(x[c]) + offset;
          variance[c] = std::max(squares / rows - offset * offset, 0.0);
          scale[c] = gamma[c] * inverse_deviation(variance[c], op.epsilon);
        });

    parallel_for_each_row(type, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      Vec value = hn::MulAdd(load(x + i, lanes) - load(mean + c, lanes), load(scale + c, lanes), load(beta + c, lanes));
      if (residual != nullptr) value += load(residual + i, lanes);
      store(activate(clamp, value), y + i, lanes);
    });
  });
}

// With dz for the gradient before the activation: dx = scale * dz - constant - slope * (x - mean), where the last two
// come from sums of dz over the batch. So one pass takes the sums and a second writes dx.
void batch_norm_grad(const Region& region, const Operands& io) {
  const auto& op = region.as<BatchNormGrad>();
  const TensorType& type = region.inputs[0];
  const double rows = type.rows();
  const Clamp clamp(op.activation);
  const auto *gamma = io.input<float>(2), *beta = io.input<float>(3);
  const auto *mean = io.input<float>(4), *variance = io.input<float>(5);
  auto *dgamma = io.output<float>(1), *dbeta = io.output<float>(2);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float *scale = scratch.shared(0), *constant = scratch.shared(1), *slope = scratch.shared(2);
  for (int64_t c = 0; c < type.channels(); ++c) scale[c] = gamma[c] * inverse_deviation(variance[c], op.epsilon);

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.input<T>(0), *x = io.input<T>(1), *y = io.input<T>(6), *second_dy = io.input<T>(7);
    T *dx = io.output<T>(0), *dresidual = io.output<T>(3);

    const auto dz_from_x = [=](int64_t i, int64_t c, auto lanes, Vec centred) CNNBENCH_INLINE {
      const Vec output = hn::MulAdd(centred, load(scale + c, lanes), load(beta + c, lanes));
      return activation_gradient(clamp, load(dy + i, lanes), output);
    };
    const auto dz_from_y = [=](int64_t i, auto lanes) CNNBENCH_INLINE {
      Vec sum = load(dy + i, lanes);
      if (second_dy != nullptr) sum += load(second_dy + i, lanes);
      const Vec dz = activation_gradient(clamp, sum, load(y + i, lanes));
      store(dz, dresidual + i, lanes);
      return dz;
    };

    sum_each_channel(
        type, scratch,
        [=](int64_t i, int64_t c, auto lanes, Vec& sum, Vec& moment) CNNBENCH_INLINE {
          const Vec centred = load(x + i, lanes) - load(mean + c, lanes);
          const Vec dz = y != nullptr ? dz_from_y(i, lanes) : dz_from_x(i, c, lanes, centred);
          sum += dz;
          moment = hn::MulAdd(dz, centred, moment);
        },
        [&](int64_t c, double sum, double moment) HWY_ATTR {
          const double inverse = inverse_deviation(variance[c], op.epsilon);
          dgamma[c] = moment * inverse;
          dbeta[c] = sum;
          constant[c] = scale[c] * sum / rows;
          slope[c] = scale[c] * inverse * inverse * moment / rows;
        });

    parallel_for_each_row(type, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      const Vec centred = load(x + i, lanes) - load(mean + c, lanes);
      const Vec dz = y != nullptr ? load(dresidual + i, lanes) : dz_from_x(i, c, lanes, centred);
      const Vec direct = hn::MulSub(dz, load(scale + c, lanes), load(constant + c, lanes));
      store(hn::NegMulAdd(centred, load(slope + c, lanes), direct), dx + i, lanes);
    });
  });
}

void batch_norm_inference(const Region& region, const Operands& io) {
  const auto& op = region.as<BatchNormInference>();
  const TensorType& type = region.inputs[0];
  const Clamp clamp(op.activation);
  const auto *gamma = io.input<float>(1), *beta = io.input<float>(2);
  const auto *mean = io.input<float>(3), *variance = io.input<float>(4);
  auto* scale = static_cast<float*>(io.scratch);
  for (int64_t c = 0; c < type.channels(); ++c) scale[c] = gamma[c] * inverse_deviation(variance[c], op.epsilon);

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *x = io.input<T>(0), *residual = io.input<T>(5);
    T* y = io.output<T>(0);
    parallel_for_each_row(type, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      Vec value = hn::MulAdd(load(x + i, lanes) - load(mean + c, lanes), load(scale + c, lanes), load(beta + c, lanes));
      if (residual != nullptr) value += load(residual + i, lanes);
      store(activate(clamp, value), y + i, lanes);
    });
  });
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(batch_norm_inference);
HWY_EXPORT(batch_norm);
HWY_EXPORT(batch_norm_grad);

Kernel kernel_for(const BatchNorm& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(batch_norm),
                     ChannelScratch::bytes(region.inputs[0].channels()));
}

Kernel kernel_for(const BatchNormGrad& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(batch_norm_grad),
                     ChannelScratch::bytes(region.inputs[0].channels()));
}

Kernel kernel_for(const BatchNormInference& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(batch_norm_inference), region.inputs[1].bytes());
}

}  // namespace cnnbench::cpu
#endif
