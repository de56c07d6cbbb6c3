#include "backend/cpu/batch_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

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
    sum_each_channel(type, scratch, [=](int64_t i, int64_t c, auto lanes, Vec& sum, Vec& squares) CNNBENCH_INLINE {
      const Vec shifted = load(x + i, lanes) - load(x + c, lanes);
      sum += shifted;
      squares = hn::MulAdd(shifted, shifted, squares);
    });
    scratch.for_each_total([&](int64_t c, double sum, double squares) HWY_ATTR {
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
void write_input_gradient(const BatchNormGrad& op, const TensorType& type, const void* gradient,
                          std::span<void* const> forward, const Operands& io) {
  const double rows = type.rows();
  const Clamp clamp(op.residual ? Activation::kNone : op.activation);
  const auto vector = [&](int input) { return static_cast<const float*>(forward[input]); };
  const float *beta = vector(2), *mean = vector(3), *variance = vector(4);
  auto *dgamma = io.output<float>(1), *dbeta = io.output<float>(2);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float *scale = scratch.shared(0), *constant = scratch.shared(1), *slope = scratch.shared(2);
  scratch.for_each_total([&](int64_t c, double sum, double moment) HWY_ATTR {
    const double inverse = inverse_deviation(variance[c], op.epsilon);
    dgamma[c] = moment * inverse;
    dbeta[c] = sum;
    constant[c] = scale[c] * sum / rows;
    slope[c] = scale[c] * inverse * inverse * moment / rows;
  });

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = static_cast<const T*>(gradient), *x = static_cast<const T*>(forward[0]);
    T* dx = io.output<T>(0);
    parallel_for_each_row(type, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      const Vec centred = load(x + i, lanes) - load(mean + c, lanes), factor = load(scale + c, lanes);
      const Vec dz =
          activation_gradient(clamp, load(dy + i, lanes), hn::MulAdd(centred, factor, load(beta + c, lanes)));
      const Vec direct = hn::MulSub(dz, factor, load(constant + c, lanes));
      store(hn::NegMulAdd(centred, load(slope + c, lanes), direct), dx + i, lanes);
    });
  });
}

void batch_norm_grad(const Region& region, const Operands& io) {
  const auto& op = region.as<BatchNormGrad>();
  const TensorType& type = region.inputs[0];
  const Clamp clamp(op.activation);
  const auto *beta = io.input<float>(3), *mean = io.input<float>(4);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float* scale = scratch.shared(0);
  write_scale(io.input<float>(2), io.input<float>(5), op.epsilon, type.channels(), scale);

  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.input<T>(0), *x = io.input<T>(1), *y = io.input<T>(6), *second_dy = io.input<T>(7);
    T* dresidual = io.output<T>(3);
    sum_each_channel(type, scratch, [=](int64_t i, int64_t c, auto lanes, Vec& sum, Vec& moment) CNNBENCH_INLINE {
      const Vec centred = load(x + i, lanes) - load(mean + c, lanes);
      Vec dz = load(dy + i, lanes);
      if (y == nullptr) {
        dz = activation_gradient(clamp, dz, hn::MulAdd(centred, load(scale + c, lanes), load(beta + c, lanes)));
      } else {
        if (second_dy != nullptr) dz += load(second_dy + i, lanes);
        dz = activation_gradient(clamp, dz, load(y + i, lanes));
        store(dz, dresidual + i, lanes);
      }
      sum += dz;
      moment = hn::MulAdd(dz, centred, moment);
    });
  });
  write_input_gradient(op, type, op.residual ? io.outputs[3] : io.inputs[0], std::span(io.inputs).subspan(1), io);
}

void batch_norm_inference(const Region& region, const Operands& io) {
  const auto& op = region.as<BatchNormInference>();
  const TensorType& type = region.inputs[0];
  const Clamp clamp(op.activation);
  const auto *gamma = io.input<float>(1), *beta = io.input<float>(2);
  const auto *mean = io.input<float>(3), *variance = io.input<float>(4);
  auto* scale = static_cast<float*>(io.scratch);
  write_scale(gamma, variance, op.epsilon, type.channels(), scale);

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
HWY_EXPORT(write_input_gradient);

void finish_batch_norm_grad(const BatchNormGrad& op, const TensorType& type, const void* gradient,
                            std::span<void* const> forward, const Operands& io) {
  HWY_DYNAMIC_DISPATCH(write_input_gradient)(op, type, gradient, forward, io);
}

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
