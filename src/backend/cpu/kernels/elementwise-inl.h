// The SIMD kernels for the element-wise ops. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Computes the only output as formula(first input, last input).
template <class Formula>
void combine(const OpSignature& signature, const Operands& io, Formula formula) {
  const TensorType& type = signature.inputs.front();
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *first = static_cast<T*>(io.inputs.front()), *last = static_cast<T*>(io.inputs.back());
    T* result = static_cast<T*>(io.outputs.front());
    parallel_for_each_vector(type.elements(), [=](int64_t i, auto lanes) CNNBENCH_INLINE {
      store(formula(load(first + i, lanes), load(last + i, lanes)), result + i, lanes);
    });
  });
}

void add(const OpSignature& signature, const Operands& io) {
  const Clamp clamp = clamp_of(signature.as<Add>().activation);
  combine(signature, io, [=](Vec a, Vec b) CNNBENCH_INLINE { return activate(clamp, a + b); });
}

void activate_all(const OpSignature& signature, const Operands& io) {
  with_activation(signature.as<Activate>().activation, [&](auto function) HWY_ATTR {
    combine(signature, io, [=](Vec x, Vec) CNNBENCH_INLINE { return activate(function, x); });
  });
}

void activate_grad(const OpSignature& signature, const Operands& io) {
  with_activation(signature.as<ActivateGrad>().activation, [&](auto function) HWY_ATTR {
    combine(signature, io, [=](Vec dy, Vec saved) CNNBENCH_INLINE { return activation_gradient(function, dy, saved); });
  });
}

void bias_add(const OpSignature& signature, const Operands& io) {
  with_stored_type(signature[BiasAdd::kX].dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.get<T>(BiasAdd::kX);
    const auto* bias = io.get<float>(BiasAdd::kBias);
    T* y = io.get<T>(BiasAdd::kY);
    parallel_for_each_row(signature[BiasAdd::kX], [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      store(load(x + i, lanes) + load(bias + c, lanes), y + i, lanes);
    });
  });
}

void bias_grad(const OpSignature& signature, const Operands& io) {
  const TensorType& type = signature[BiasGrad::kDy];
  const Clamp clamp = clamp_of(signature.as<BiasGrad>().activation);
  const ChannelScratch scratch(type.channels(), io.scratch);
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.get<T>(BiasGrad::kDy), *y = io.find<T>(BiasGrad::kY);
    T* dx = io.find<T>(BiasGrad::kDx);
    sum_each_channel(type, scratch, [=](int64_t i, int64_t, auto lanes, Vec& sum, Vec&) CNNBENCH_INLINE {
      Vec gradient = load(dy + i, lanes);
      if (y != nullptr) {
        gradient = activation_gradient(clamp, gradient, load(y + i, lanes));
        store(gradient, dx + i, lanes);
      }
      sum += gradient;
    });
  });
  scratch.for_each_total([&](int64_t c, double sum, double) HWY_ATTR { io.get<float>(BiasGrad::kDbias)[c] = sum; });
}

void cast(const OpSignature& signature, const Operands& io) {
  const float factor = signature.as<Cast>().factor(io.find<float>(Cast::kScale));
  with_stored_type(signature[Cast::kX].dtype, [&]<class From>(From) HWY_ATTR {
    with_stored_type(signature[Cast::kY].dtype, [&]<class To>(To) HWY_ATTR {
      const From* x = io.get<From>(Cast::kX);
      To* y = io.get<To>(Cast::kY);
      parallel_for_each_vector(signature[Cast::kX].elements(), [=](int64_t i, auto lanes) CNNBENCH_INLINE {
        store(splat(factor) * load(x + i, lanes), y + i, lanes);
      });
    });
  });
}

void dropout(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<Dropout>();
  const int64_t batch = signature[op.kX].shape[0];
  const int64_t size = signature[op.kX].elements() / batch;
  with_stored_type(signature[op.kX].dtype, [&]<class T>(T) HWY_ATTR {
    parallel_for(batch, [&](Part part) HWY_ATTR {
      for (int64_t n = part.begin; n < part.end; ++n) {
        Random draws = op.draws_for(*io.get<int64_t>(op.kPosition) + n);
        const Vec for_example = splat(op.drops_examples ? op.next_factor(draws) : 1);
        const T* x = io.get<T>(op.kX);
        T* y = io.get<T>(op.kY);
        for_each_vector(n * size, (n + 1) * size, [&](int64_t i, auto lanes) CNNBENCH_INLINE {
          if (op.drops_examples) return store(load(x + i, lanes) * for_example, y + i, lanes);
          float factors[kLanes];
          for (size_t lane = 0; lane < lanes.count; ++lane) factors[lane] = op.next_factor(draws);
          store(load(x + i, lanes) * load(factors, lanes), y + i, lanes);
        });
      }
    });
  });
}

std::optional<Kernel> elementwise_kernel(const OpSignature& signature) {
  if (signature.is<Activate>()) return simd_kernel(signature, activate_all);
  if (signature.is<ActivateGrad>()) return simd_kernel(signature, activate_grad);
  if (signature.is<Add>()) return simd_kernel(signature, add);
  if (signature.is<BiasAdd>()) return simd_kernel(signature, bias_add);
  if (signature.is<BiasGrad>() && is_clamp(signature.as<BiasGrad>().activation))
    return simd_kernel(signature, bias_grad, ChannelScratch::bytes(signature[BiasGrad::kDy].channels()));
  if (signature.is<Cast>()) return simd_kernel(signature, cast);
  if (signature.is<Dropout>()) return simd_kernel(signature, dropout);
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
