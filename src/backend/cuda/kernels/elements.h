#pragma once

// Loads and stores elements of the three floating-point types.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "backend/cuda/kernels.h"
#include "backend/cuda/kernels/launch.h"

namespace cnnbench::cuda {

// Neighbouring channels that one instruction moves.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  static constexpr int kSize = kCount;

  DEVICE float operator[](int k) const { return static_cast<float>(values[k]); }
  DEVICE void set(int k, float value) { values[k] = static_cast<T>(value); }
  static DEVICE float rounded(float value) { return static_cast<float>(static_cast<T>(value)); }

  T values[kCount];
};

// Calls `function` with a value of the C++ type that stores `dtype`.
template <class Function>
void with_type(DType dtype, Function function) {
  switch (dtype) {
    case DType::kF32:
      return function(float{});
    case DType::kBF16:
      return function(__nv_bfloat16{});
    case DType::kF16:
      return function(__half{});
    case DType::kF64:
    case DType::kI32:
    case DType::kI64:
    case DType::kU8:
    case DType::kI8:
      break;
  }
  refuse_type(dtype);
}

inline int64_t wide_pack_size(DType dtype) { return 16 / size_of(dtype); }
inline bool has_wide_packs(const TensorType& type) { return type.channels() % wide_pack_size(type.dtype) == 0; }

// Calls `function` with a Pack of 16 bytes if the tensor's rows divide into such packs, and else with a Pack of one
// element.
template <class Function>
void with_pack(const TensorType& type, Function function) {
  with_type(type.dtype,
            [&]<class T>(T) { has_wide_packs(type) ? function(Pack<T, 16 / sizeof(T)>{}) : function(Pack<T, 1>{}); });
}

// A tensor whose type is known only at run time. It serves kernels that are too cheap to compile once for each type.
struct Elements {
  Elements(DType type, void* address) : dtype(type), data(address) {
    if (dtype != DType::kF32 && dtype != DType::kBF16 && dtype != DType::kF16) refuse_type(dtype);
  }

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

template <class Name>
Elements elements_of(const Call& call, Name operand) {
  return {call.signature[operand].dtype, call.io[operand]};
}

}  // namespace cnnbench::cuda
