#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// output 0 = formula(input 0, last input)
template <class Formula>
void combine(const Region& region, const Operands& io, Formula formula) {
  with_stored_type(region.inputs[0].dtype, [&]<class T>(T) HWY_ATTR {
    const T *first = io.input<T>(0), *last = io.input<T>(io.inputs.size() - 1);
    T* result = io.output<T>(0);
    parallel_for_each_vector(region.inputs[0].elements(), [=](int64_t i, auto lanes) CNNBENCH_INLINE {
      store(formula(load(first + i, lanes), load(last + i, lanes)), result + i, lanes);
    });
  });
}

void add(const Region& region, const Operands& io) {
  const Clamp clamp(region.as<Add>().activation);
  combine(region, io, [=](Vec a, Vec b) CNNBENCH_INLINE { return activate(clamp, a + b); });
}

void activate_all(const Region& region, const Operands& io) {
  const Clamp clamp(region.as<Activate>().activation);
  combine(region, io, [=](Vec x, Vec) CNNBENCH_INLINE { return activate(clamp, x); });
}

void activate_grad(const Region& region, const Operands& io) {
  const Clamp clamp(region.as<ActivateGrad>().activation);
  combine(region, io, [=](Vec dy, Vec y) CNNBENCH_INLINE { return activation_gradient(clamp, dy, y); });
}

void bias_add(const Region& region, const Operands& io) {
  with_stored_type(region.inputs[0].dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.input<T>(0);
    const auto* bias = io.input<float>(1);
    T* y = io.output<T>(0);
    parallel_for_each_row(region.inputs[0], [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      store(load(x + i, lanes) + load(bias + c, lanes), y + i, lanes);
    });
  });
}

void bias_grad(const Region& region, const Operands& io) {
  const TensorType& type = region.inputs[0];
  const Clamp clamp(region.as<BiasGrad>().activation);
  const ChannelScratch scratch(type.channels(), io.scratch);
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.input<T>(0), *y = io.input<T>(1);
    T* dx = io.output<T>(1);
    sum_each_channel(type, scratch, [=](int64_t i, int64_t, auto lanes, Vec& sum, Vec&) CNNBENCH_INLINE {
      Vec gradient = load(dy + i, lanes);
      if (y != nullptr) {
        gradient = activation_gradient(clamp, gradient, load(y + i, lanes));
        store(gradient, dx + i, lanes);
      }
      sum += gradient;
    });
  });
  scratch.for_each_total([&](int64_t c, double sum, double) HWY_ATTR { io.output<float>(0)[c] = sum; });
}

void cast(const Region& region, const Operands& io) {
  const float factor = region.as<Cast>().factor(io.input<float>(1));
  with_stored_type(region.inputs[0].dtype, [&]<class From>(From) HWY_ATTR {
    with_stored_type(region.outputs[0].dtype, [&]<class To>(To) HWY_ATTR {
      const From* x = io.input<From>(0);
      To* y = io.output<To>(0);
      parallel_for_each_vector(region.inputs[0].elements(), [=](int64_t i, auto lanes) CNNBENCH_INLINE {
        store(splat(factor) * load(x + i, lanes), y + i, lanes);
      });
    });
  });
}

void dropout(const Region& region, const Operands& io) {
  const auto& op = region.as<Dropout>();
  const int64_t batch = region.inputs[0].shape[0];
  const int64_t size = region.inputs[0].elements() / batch;
  with_stored_type(region.inputs[0].dtype, [&]<class T>(T) HWY_ATTR {
    parallel_for(batch, [&](Part part) HWY_ATTR {
      for (int64_t n = part.begin; n < part.end; ++n) {
        Random draws = op.draws_for(*io.input<int64_t>(1) + n);
        for_each_vector(n * size, (n + 1) * size, [&](int64_t i, auto lanes) CNNBENCH_INLINE {
          float factors[kLanes];
          for (size_t lane = 0; lane < lanes.count; ++lane) factors[lane] = op.next_factor(draws);
          store(load(io.input<T>(0) + i, lanes) * load(factors, lanes), io.output<T>(0) + i, lanes);
        });
      }
    });
  });
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(dropout);
HWY_EXPORT(add);
HWY_EXPORT(activate_all);
HWY_EXPORT(activate_grad);
HWY_EXPORT(bias_add);
HWY_EXPORT(bias_grad);
HWY_EXPORT(cast);

Kernel kernel_for(const Add& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(add));
}

Kernel kernel_for(const Activate& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(activate_all));
}

Kernel kernel_for(const ActivateGrad& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(activate_grad));
}

Kernel kernel_for(const BiasAdd& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(bias_add));
}

Kernel kernel_for(const BiasGrad& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(bias_grad),
                     ChannelScratch::bytes(region.inputs[0].channels()));
}

Kernel kernel_for(const Cast& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(cast));
}

Kernel kernel_for(const Dropout& /*op*/, const Region& region) {
  return host_kernel(kKernelName, region, HWY_DYNAMIC_POINTER(dropout));
}

}  // namespace cnnbench::cpu
#endif
