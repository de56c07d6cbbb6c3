#pragma once

#include "backend/kernel.h"

// Our own threaded SIMD kernels, for the ops whose speed is set by memory traffic. Each is compiled for several
// instruction sets, and the best that the CPU has is picked at run time. They compute in fp32 whatever the stored type.
namespace cnnbench::cpu {

Kernel kernel_for(const BatchNorm& op, const Region& region);
Kernel kernel_for(const BatchNormGrad& op, const Region& region);
Kernel kernel_for(const Add& op, const Region& region);
Kernel kernel_for(const BiasAdd& op, const Region& region);
Kernel kernel_for(const BiasGrad& op, const Region& region);
Kernel kernel_for(const Activate& op, const Region& region);
Kernel kernel_for(const ActivateGrad& op, const Region& region);
Kernel kernel_for(const Cast& op, const Region& region);
Kernel kernel_for(const MaxPool& op, const Region& region);
Kernel kernel_for(const MaxPoolGrad& op, const Region& region);
Kernel kernel_for(const AveragePool& op, const Region& region);
Kernel kernel_for(const AveragePoolGrad& op, const Region& region);
Kernel kernel_for(const SoftmaxLoss& op, const Region& region);
Kernel kernel_for(const ApplyGradients& op, const Region& region);
Kernel kernel_for(const AllFinite& op, const Region& region);
Kernel kernel_for(const BatchNormInference& op, const Region& region);
Kernel kernel_for(const Concat& op, const Region& region);
Kernel kernel_for(const Slice& op, const Region& region);
Kernel kernel_for(const Lrn& op, const Region& region);
Kernel kernel_for(const LrnGrad& op, const Region& region);
Kernel kernel_for(const Dropout& op, const Region& region);

inline constexpr const char* kKernelName = "Highway";

// The multiplications and additions that all threads together can do in a second, from registers: in fp32, or in pairs
// of bf16.
double measure_peak_flops(bool pairs);
// Highway's name for the instruction set in use.
const char* instruction_set();

}  // namespace cnnbench::cpu
