#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "backend/cuda/kernels.h"
#include "backend/cuda/kernels/launch.h"

// Loading and storing elements of the three floating-point types.
namespace cnnbench::cuda {

// Neighbouring channels that one instruction moves.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  static constexpr int kSize = kCount;

  DEVICE float operator[](int k) const { return static_cast<float>(values[k]); }
  DEVICE void set(int k, float value) { values[k] = static_cast<T>(value); }

  T values[kCount];
};

// Calls `function` with a value of the C++ type that stores `dtype`.
template <class Function>
void with_type(DType dtype, Function function) {
  dtype == DType::kF16 ? function(__half{}) : dtype == DType::kBF16 ? function(__nv_bfloat16{}) : function(float{});
}

// Calls `function` with a Pack of 16 bytes if the rows of the tensor are made of such, else with a Pack of one.
template <class Function>
void with_pack(const TensorType& type, Function function) {
  with_type(type.dtype, [&]<class T>(T) {
    constexpr int kWide = 16 / sizeof(T);
    type.channels() % kWide == 0 ? function(Pack<T, kWide>{}) : function(Pack<T, 1>{});
  });
}

// A tensor whose type is known only at run time, for the kernels that take too little time to be worth three copies.
struct Elements {
  DEVICE float operator[](int64_t i) const {
    if (dtype == DType::kF16) return static_cast<float>(static_cast<const __half*>(data)[i]);
    if (dtype == DType::kBF16) return static_cast<float>(static_cast<const __nv_bfloat16*>(data)[i]);
    return static_cast<const float*>(data)[i];
  }
  DEVICE void set(int64_t i, float value) const {
    if (dtype == DType::kF16) {
      static_cast<__half*>(data)[i] = static_cast<__half>(value);
    } else if (dtype == DType::kBF16) {
      static_cast<__nv_bfloat16*>(data)[i] = static_cast<__nv_bfloat16>(value);
    } else {
      static_cast<float*>(data)[i] = value;
    }
  }

  DType dtype;
  void* data;
};

inline Elements input_elements(const Call& call, int index) {
  return {call.region.inputs[index].dtype, call.io.inputs[index]};
}
inline Elements output_elements(const Call& call, int index) {
  return {call.region.outputs[index].dtype, call.io.outputs[index]};
}

// A NaN passes through, as it must if a diverged run is to show in its loss.
DEVICE float activate(Clamp clamp, float x) { return x < clamp.low ? clamp.low : x > clamp.high ? clamp.high : x; }
DEVICE float activation_gradient(Clamp clamp, float dy, float y) { return y <= clamp.low || y >= clamp.high ? 0 : dy; }

}  // namespace cnnbench::cuda
