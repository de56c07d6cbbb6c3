#include "backend/cpu/kernels/kernels.h"

#include <atomic>
#include <numeric>

#include "backend/cpu/kernels/normalization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/kernels/kernels.cpp"
#include <hwy/foreach_target.h>

// Highway needs its headers in this order.
#include <hwy/contrib/math/math-inl.h>

#include "backend/cpu/kernels/activation-inl.h"
#include "backend/cpu/kernels/levels-inl.h"

HWY_BEFORE_NAMESPACE();
#include "backend/cpu/kernels/channels-inl.h"
#include "backend/cpu/kernels/elementwise-inl.h"
#include "backend/cpu/kernels/excitation-inl.h"
#include "backend/cpu/kernels/layer_norm-inl.h"
#include "backend/cpu/kernels/loss-inl.h"
#include "backend/cpu/kernels/normalization-inl.h"
#include "backend/cpu/kernels/pooling-inl.h"
#include "backend/cpu/kernels/quantized-inl.h"
#include "backend/cpu/kernels/update-inl.h"

namespace cnnbench::cpu::HWY_NAMESPACE {

// Each family of kernels returns nullopt for the ops of the other families.
std::optional<Kernel> find_kernel(const OpSignature& signature) {
  for (const auto family : {channels_kernel, elementwise_kernel, excitation_kernel, layer_norm_kernel, loss_kernel,
                            normalization_kernel, pooling_kernel, quantized_kernel, update_kernel}) {
    if (std::optional<Kernel> kernel = family(signature)) return kernel;
  }
  return std::nullopt;
}

}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(find_kernel);
HWY_EXPORT(write_input_gradient);

std::optional<Kernel> kernel_for(const OpSignature& signature) { return HWY_DYNAMIC_DISPATCH(find_kernel)(signature); }

void finish_batch_norm_grad(const BatchNormGrad& op, const TensorType& type, const SecondPass& pass) {
  HWY_DYNAMIC_DISPATCH(write_input_gradient)(op, type, pass);
}

}  // namespace cnnbench::cpu
#endif
