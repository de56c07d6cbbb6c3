#pragma once

#include "backend/xpu/script.h"

// The ops of an unfused step that no single primitive does. Each returns false for a form that only fusion makes.
namespace cnnbench::xpu {

// layers.cpp
bool write(const Concat& op, const Region& region, Script& script);
bool write(const Slice& op, const Region& region, Script& script);
bool write(const Cast& op, const Region& region, Script& script);
bool write(const ScalePixels& op, const Region& region, Script& script);
bool write(const BiasGrad& op, const Region& region, Script& script);
bool write(const Dropout& op, const Region& region, Script& script);
bool write(const Lrn& op, const Region& region, Script& script);
bool write(const LrnGrad& op, const Region& region, Script& script);
bool write(const UpdateMovingStatistics& op, const Region& region, Script& script);

// learning.cpp
bool write(const SoftmaxLoss& op, const Region& region, Script& script);
bool write(const ApplyGradients& op, const Region& region, Script& script);
bool write(const AllFinite& op, const Region& region, Script& script);
bool write(const UpdateLossScale& op, const Region& region, Script& script);

}  // namespace cnnbench::xpu
